package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/roomlink/roomlink/internal/paste"
)

// console writes results as text or JSON, and notes and logs beside them. Nothing
// that passes through it can act on a terminal. It is safe for concurrent use.
type console struct {
	json bool
	log  *slog.Logger

	mu             sync.Mutex
	results, notes io.Writer
	err            error
}

func newConsole(asJSON, verbose bool) *console {
	c := &console{json: asJSON, results: os.Stdout, notes: os.Stderr}
	level := slog.LevelWarn
	if verbose {
		level = slog.LevelDebug
	}
	c.log = slog.New(slog.NewTextHandler(logWriter{c}, &slog.HandlerOptions{Level: level}))
	return c
}

// divert sends all output to w until restore is called.
func (c *console) divert(w io.Writer) (restore func()) {
	set := func(results, notes io.Writer) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.results, c.notes = results, notes
	}
	set(w, w)
	return func() { set(os.Stdout, os.Stderr) }
}

// print writes object under --json, and otherwise the lines.
func (c *console) print(object any, lines ...string) {
	if !c.json {
		c.say(lines...)
		return
	}
	encoded, err := json.Marshal(object, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.err = err
		return
	}
	c.write(c.results, escapeControls(string(encoded))+"\n")
}

// say writes lines that have no counterpart under --json.
func (c *console) say(lines ...string) {
	if c.json || len(lines) == 0 {
		return
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(paste.Printable(line) + "\n")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.write(c.results, text.String())
}

// notef tells the person something that is not a result.
func (c *console) notef(format string, args ...any) {
	c.note("demo-peer: " + fmt.Sprintf(format, args...))
}

func (c *console) note(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = io.WriteString(c.notes, paste.Printable(line)+"\n") // There is nowhere else to report it.
}

func (c *console) write(w io.Writer, text string) {
	if _, err := io.WriteString(w, text); err != nil {
		c.err = err
	}
}

// failure returns why a result could not be written.
func (c *console) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

type logWriter struct{ console *console }

func (w logWriter) Write(line []byte) (int, error) {
	w.console.note(strings.TrimSuffix(string(line), "\n"))
	return len(line), nil
}

// escapeControls escapes the characters that JSON lets through and a terminal
// acts on. They occur only inside strings, so the value stays the same.
func escapeControls(encoded string) string {
	var escaped strings.Builder
	for _, r := range encoded {
		if r > '~' && paste.Printable(string(r)) != string(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
