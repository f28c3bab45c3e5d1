// Package live is demo-peer's view on a terminal: a panel with the state of the
// room and a line to type on. The chat scrolls above it as ordinary output, so
// the terminal's own history and copying work.
package live

import (
	"bytes"
	"io"
	"strings"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/paste"
)

// maxWaitingInputs bounds what was typed or pasted and is not sent yet.
const maxWaitingInputs = 1024

// View owns the terminal from Start to Close. Reading it gives the lines that
// were typed, and what is written to it appears above the panel.
type View struct {
	program *tea.Program
	typed   chan string
	unread  bytes.Buffer
	done    chan struct{}
	err     error // set before done is closed

	width    atomic.Int64
	commands atomic.Bool // a line that starts with one slash is a command
}

// Start takes over the terminal. It calls quit when the player asks to leave,
// and when the terminal fails.
func Start(quit func()) *View {
	v := &View{typed: make(chan string, maxWaitingInputs), done: make(chan struct{})}
	v.program = tea.NewProgram(newModel(v.typed, quit), tea.WithoutSignalHandler(), tea.WithFilter(v.noteWidth))
	go func() {
		defer close(v.done)
		defer quit()
		_, v.err = v.program.Run()
	}()
	return v
}

func (v *View) noteWidth(_ tea.Model, msg tea.Msg) tea.Msg {
	if size, ok := msg.(tea.WindowSizeMsg); ok {
		v.width.Store(int64(size.Width))
	}
	return msg
}

// Close removes the panel and gives the terminal back.
func (v *View) Close() error {
	v.program.Send(closeMsg{})
	<-v.done
	return v.err
}

// ShowAttempt shows the progress of hosting or joining.
func (v *View) ShowAttempt(attempt *client.Pending) { v.program.Send(attempt) }

// ShowRoom shows the room from now on.
func (v *View) ShowRoom(room *client.Room) { v.program.Send(room) }

// ShowPrompts offers commands, and keeps in view the questions that prompts returns.
func (v *View) ShowPrompts(prompts func() []string) {
	v.commands.Store(true)
	v.program.Send(promptsMsg(prompts))
}

// Absorb notes an event, and reports whether it needs no line. That holds for a
// game's state updates, which would drown the chat and are counted instead.
func (v *View) Absorb(event client.Event) bool {
	v.program.Send(event)
	return event.Kind == client.Message && event.Channel != client.Reliable
}

// Write takes whole lines.
func (v *View) Write(lines []byte) (int, error) {
	var shown []string
	for line := range strings.Lines(string(lines)) {
		shown = append(shown, wrapChat(strings.TrimSuffix(line, "\n"), int(v.width.Load())))
	}
	// Program.Println would block forever on a program that has ended.
	v.program.Send(tea.Println(strings.Join(shown, "\n"))())
	return len(lines), nil
}

// wrapChat indents the further rows of a player's line, so that none can pass for
// an event. Other lines, such as invites, are left whole for copying.
func wrapChat(line string, width int) string {
	const indent = "  "
	if !strings.HasPrefix(line, "<") {
		return line
	}
	return strings.ReplaceAll(ansi.Wrap(line, width-len(indent), ""), "\n", "\n"+indent)
}

// echo shows typed lines before they are acted on, so that they stand above their answers.
func (v *View) echo(lines string) {
	var shown bytes.Buffer
	for line := range strings.Lines(lines) {
		label := "<you> "
		if v.commands.Load() && strings.HasPrefix(line, "/") && !strings.HasPrefix(line, "//") {
			label = "> "
		}
		shown.WriteString(label + paste.Printable(strings.TrimSuffix(line, "\n")) + "\n")
	}
	_, _ = v.Write(shown.Bytes()) // It cannot fail.
}

// Read is for one goroutine.
func (v *View) Read(p []byte) (int, error) {
	if v.unread.Len() == 0 {
		select {
		case text := <-v.typed:
			v.echo(text)
			v.unread.WriteString(text)
		case <-v.done:
			return 0, io.EOF
		}
	}
	return v.unread.Read(p)
}
