// Package live is demo-peer's view on a terminal: a panel with the state of the
// room and a line to type on. The chat scrolls above it as ordinary output, so
// the terminal's own history and copying work.
package live

import (
	"bytes"
	"io"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/roomlink/roomlink/client"
)

// maxWaitingInputs bounds what was typed or pasted and is not sent yet.
const maxWaitingInputs = 1024

// View owns the terminal from Start to Close. Reading it gives the lines that
// were typed, and what is written to it appears above the panel as it is.
type View struct {
	program *tea.Program
	typed   chan string
	unread  bytes.Buffer
	done    chan struct{}
	err     error // set before done is closed
}

// Start takes over the terminal. It calls quit when the player asks to leave,
// and when the terminal fails.
func Start(quit func()) *View {
	v := &View{typed: make(chan string, maxWaitingInputs), done: make(chan struct{})}
	v.program = tea.NewProgram(newModel(v.typed, quit), tea.WithoutSignalHandler())
	go func() {
		defer close(v.done)
		defer quit()
		_, v.err = v.program.Run()
	}()
	return v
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
func (v *View) ShowPrompts(prompts func() []string) { v.program.Send(promptsMsg(prompts)) }

// Absorb notes an event, and reports whether it needs no line. That holds for a
// game's state updates, which would drown the chat and are counted instead.
func (v *View) Absorb(event client.Event) bool {
	v.program.Send(event)
	return event.Kind == client.Message && event.Channel != client.Reliable
}

// Write takes whole lines.
func (v *View) Write(lines []byte) (int, error) {
	// Program.Println would block forever on a program that has ended.
	v.program.Send(tea.Println(strings.TrimSuffix(string(lines), "\n"))())
	return len(lines), nil
}

// Read is for one goroutine.
func (v *View) Read(p []byte) (int, error) {
	if v.unread.Len() == 0 {
		select {
		case text := <-v.typed:
			v.unread.WriteString(text)
		case <-v.done:
			return 0, io.EOF
		}
	}
	return v.unread.Read(p)
}
