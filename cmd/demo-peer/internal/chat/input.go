package chat

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"github.com/roomlink/roomlink/client"
)

const (
	longestLine = client.MaxReliableBytes + len("\r\n")
	// maxWaitingLines, and longestLine in bytes, bound the input that is read and
	// not yet being sent. A command can pass that much.
	maxWaitingLines = 1024
)

// input is the lines that wait to be sent. Whoever takes one releases its space.
type input struct {
	lines chan []byte
	space *semaphore.Weighted
}

func newInput() input {
	return input{make(chan []byte, maxWaitingLines), semaphore.NewWeighted(int64(longestLine))}
}

// read queues lines without their endings. One that no message can hold comes in
// parts. If command is set, it gets the lines that start with a single slash.
func (in input) read(ctx context.Context, from io.Reader, command func(string)) error {
	scanner := bufio.NewScanner(from)
	scanner.Buffer(nil, longestLine)
	var cut bool
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		if cut = advance == 0 && len(data) == longestLine; cut {
			advance = characterStart(data, client.MaxReliableBytes)
			line = data[:advance]
		}
		return advance, line, err
	})
	for continued := false; scanner.Scan() && ctx.Err() == nil; continued = cut {
		line := scanner.Bytes()
		if rest, slashed := bytes.CutPrefix(line, []byte("/")); slashed && command != nil && !continued {
			if line = rest; !bytes.HasPrefix(rest, []byte("/")) {
				command(string(rest))
				continue
			}
		}
		if in.space.Acquire(ctx, int64(len(line))) == nil {
			select {
			case in.lines <- bytes.Clone(line):
			case <-ctx.Done():
			}
		}
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("reading input: %w", err)
	}
	return nil
}

// characterStart moves index back to where a UTF-8 character starts, if one is near.
func characterStart(text []byte, index int) int {
	for i := index; i > max(0, index-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return index
}
