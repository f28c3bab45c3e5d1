package live

import (
	"strings"
	"time"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"github.com/roomlink/roomlink/client"
)

const (
	refreshEvery = 100 * time.Millisecond
	sampleEvery  = 500 * time.Millisecond
	// maxSamples is more than the widest graph.
	maxSamples = maxPanelWidth
)

type (
	refreshMsg time.Time
	promptsMsg func() []string
	closeMsg   struct{}
)

// model turns keys and the room's state into a panel.
type model struct {
	panel
	input     textinput.Model
	typed     chan<- string
	quit      func()
	closed    bool
	attempt   *client.Pending
	room      *client.Room
	waiting   promptsMsg
	began     time.Time
	sampledAt time.Time
}

func newModel(typed chan<- string, quit func()) *model {
	m := &model{input: textinput.New(), typed: typed, quit: quit, began: time.Now()}
	m.input.SetVirtualCursor(false)
	m.input.KeyMap.Paste.SetEnabled(false) // The terminal pastes; this would run a clipboard program.
	m.input.Placeholder = "Type a message. Ctrl-C leaves."
	m.input.Focus()
	return m
}

func (m *model) Init() tea.Cmd { return refreshSoon() }

func refreshSoon() tea.Cmd {
	return tea.Tick(refreshEvery, func(now time.Time) tea.Msg { return refreshMsg(now) })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
		m.input.SetWidth(max(1, msg.Width-len(m.input.Prompt)-1))
		m.input.SetCursor(m.input.Position()) // Scrolls the cursor back into view.
	case *client.Pending:
		m.attempt = msg
	case *client.Room:
		m.room = msg
		m.refresh(time.Now())
	case promptsMsg:
		m.waiting, m.input.Placeholder = msg, "Type a message, or /help. Ctrl-C leaves."
	case client.Event:
		m.note(msg)
	case refreshMsg:
		m.refresh(time.Time(msg))
		return m, refreshSoon()
	case closeMsg:
		m.closed = true
		return m, tea.Quit
	case tea.PasteMsg:
		return m, m.paste(msg.Content)
	case tea.KeyPressMsg:
		return m, m.press(msg)
	}
	return m, nil
}

func (m *model) note(event client.Event) {
	switch {
	case event.Kind == client.SignalingOffline, event.Kind == client.SignalingOnline:
		m.offline = event.Kind == client.SignalingOffline
	case event.Kind == client.Message && event.Channel != client.Reliable:
		m.updates++
	}
}

func (m *model) refresh(now time.Time) {
	if m.room == nil {
		if m.elapsed = now.Sub(m.began); m.attempt != nil {
			m.progress = m.attempt.Progress()
		}
		return
	}
	m.roomID, m.self, m.host, m.peers = m.room.ID(), m.room.Self(), m.room.Host(), m.room.Peers()
	if m.waiting != nil {
		m.prompts = m.waiting()
	}
	if now.Sub(m.sampledAt) < sampleEvery {
		return
	}
	history := make(map[client.PeerID][]time.Duration, len(m.peers))
	for _, peer := range m.peers {
		sample := peer.RTT
		if peer.Interrupted {
			sample = 0
		}
		history[peer.ID] = last(append(m.history[peer.ID], sample), maxSamples)
	}
	m.history, m.sampledAt = history, now
}

func (m *model) press(key tea.KeyPressMsg) (cmd tea.Cmd) {
	switch name := key.String(); {
	case name == "ctrl+c", name == "ctrl+d" && m.input.Value() == "":
		m.leaving = true
		m.quit()
	case name == "enter", name == "ctrl+j":
		if m.input.Value() != "" {
			m.send(m.input.Value() + "\n")
		}
	case name == "ctrl+z":
		cmd = tea.Suspend
	default:
		m.input, cmd = m.input.Update(key)
	}
	return cmd
}

// paste sends the whole lines of text, and leaves the rest to be edited.
func (m *model) paste(text string) (edited tea.Cmd) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if end := strings.LastIndex(text, "\n") + 1; end > 0 && m.send(m.input.Value()+text[:end]) {
		text = text[end:]
	}
	m.input, edited = m.input.Update(tea.PasteMsg{Content: text})
	return edited
}

// send hands over whole lines. If too many are waiting, it reports false and leaves
// the input as it is.
func (m *model) send(lines string) bool {
	select {
	case m.typed <- lines:
		m.input.Reset()
		return true
	default:
		return false
	}
}

func (m *model) View() tea.View {
	if m.closed || m.width == 0 {
		return tea.NewView("")
	}
	lines := m.lines()
	view := tea.NewView(strings.Join(append(lines, m.input.View()), "\n"))
	if view.Cursor = m.input.Cursor(); view.Cursor != nil {
		view.Cursor.Y = len(lines)
		view.Cursor.X = min(view.Cursor.X, m.width-1)
		view.Cursor.Color = nil
	}
	return view
}
