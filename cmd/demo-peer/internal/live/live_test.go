package live

import (
	"errors"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/identity"
)

func TestFullRoomFitsEveryScreen(t *testing.T) {
	p := panel{roomID: "123e4567-e89b", history: map[client.PeerID][]time.Duration{}, updates: 1 << 30}
	for i := range byte(63) {
		id := identity.FromSeed([32]byte{i}).ID()
		p.peers = append(p.peers, client.Peer{Member: client.Member{ID: id}, Path: client.Relay, RTT: time.Second, Interrupted: i == 1})
		p.history[id] = make([]time.Duration, maxSamples)
	}
	for _, size := range [][2]int{{1, 4}, {20, 5}, {80, 24}, {250, 70}} {
		p.width, p.height = size[0], size[1]
		lines := p.lines()
		if len(lines) > p.height/2 {
			t.Errorf("%v: %d lines", size, len(lines))
		}
		for _, line := range lines {
			if ansi.StringWidth(line) > p.width {
				t.Errorf("%v: too wide: %s", size, line)
			}
		}
	}
	if text := ansi.Strip(strings.Join(p.lines(), "\n")); !strings.Contains(text, "not answering") || !strings.HasSuffix(text, "and 31 more") {
		t.Errorf("panel:\n%s", text)
	}
}

func TestRoutesAreShownAsText(t *testing.T) {
	p := panel{width: 80, height: 24, progress: client.Progress{Routes: []dialer.Outcome{{Route: "ws://a\x1b[2J", Err: errors.New("b\x1b]0;c\a")}}}}
	if got := ansi.Strip(p.lines()[1]); got != `   ws://a\x1b[2J  b\x1b]0;c\a` {
		t.Errorf("row = %q", got)
	}
}

func TestGraph(t *testing.T) {
	const ms = time.Millisecond
	if got := graph([]time.Duration{ms, 40 * ms, 0, 70 * ms}); got != "▁▅·█" {
		t.Errorf("graph = %s", got)
	}
}

func TestTypingIsKeptWhileTheQueueIsFull(t *testing.T) {
	typed := make(chan string, 1)
	m := newModel(typed, nil)
	m.Update(tea.PasteMsg{Content: "one\r\ntwo\rthree"})
	m.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	if got := <-typed; got != "one\ntwo\n" || m.input.Value() != "three" {
		t.Fatalf("sent %q, and kept %q", got, m.input.Value())
	}
	m.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
	if got := <-typed; got != "three\n" || m.input.Value() != "" {
		t.Errorf("sent %q, and kept %q", got, m.input.Value())
	}
}

func TestNoRowOfAChatLinePassesForAnEvent(t *testing.T) {
	for _, filler := range []string{" ", "x", "x ", "界"} {
		for n := range 200 {
			rows := strings.Split(wrapChat("<a> "+strings.Repeat(filler, n)+"* b left", 80), "\n")
			for i, row := range rows {
				if ansi.StringWidth(row) > 80 || i > 0 && !strings.HasPrefix(row, "  ") {
					t.Fatalf("rows = %q", rows)
				}
			}
		}
	}
	if invite := "demo-peer join " + strings.Repeat("x", 200); wrapChat(invite, 80) != invite {
		t.Error("an invite was wrapped")
	}
}

func TestAJoinerIsToldThatItAwaitsApproval(t *testing.T) {
	p := panel{width: 80, height: 24, progress: client.Progress{Undecided: true, Routes: []dialer.Outcome{{Err: client.ErrHostSilent}}}}
	if lines := p.lines(); len(lines) != 1 || !strings.Contains(lines[0], "approval") {
		t.Errorf("panel = %q", lines)
	}
}
