package live

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/paste"
)

var (
	faint = lipgloss.NewStyle().Faint(true)
	bold  = lipgloss.NewStyle().Bold(true)
	good  = lipgloss.NewStyle().Foreground(lipgloss.Green)
	poor  = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	plot  = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
)

// maxPanelWidth lets a wide window shrink without the terminal wrapping the panel,
// whose old rows would then stay in the chat.
const maxPanelWidth = 80

// panel is everything that is drawn above the input line.
type panel struct {
	width, height int
	leaving       bool

	elapsed  time.Duration
	progress client.Progress

	roomID     string // empty while connecting
	self, host client.PeerID
	offline    bool
	updates    int
	prompts    []string
	peers      []client.Peer
	// history holds each peer's recent round trips. Zero is no answer.
	history map[client.PeerID][]time.Duration
}

// lines draws the panel, within the width and about half of the height.
func (p panel) lines() []string {
	p.width = min(p.width, maxPanelWidth)
	title, rows := p.connecting()
	if p.roomID != "" {
		title, rows = p.inRoom()
	}
	if p.leaving {
		title = poor.Render("leaving…")
	}
	if most := max(1, p.height/2-2); len(rows) > most {
		rows = append(rows[:most-1], faint.Render(fmt.Sprintf("and %d more", len(rows)-most+1)))
	}
	title = faint.Render("── ") + title + " "
	lines := []string{title + faint.Render(strings.Repeat("─", max(0, p.width-lipgloss.Width(title))))}
	for _, row := range rows {
		lines = append(lines, "   "+row)
	}
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, p.width, "…")
	}
	return lines
}

func (p panel) connecting() (title string, rows []string) {
	title, routes := "connecting", p.progress.Routes
	if p.progress.Undecided {
		title, routes = "waiting for the host's approval", nil
	} else if p.progress.Found {
		title = "linking"
	}
	for _, route := range routes {
		state := good.Render("ok")
		if route.Err != nil {
			// The advice after the colon is for the final error, not for a race that is still on.
			cause, _, _ := strings.Cut(route.Err.Error(), ": ")
			if strings.HasSuffix(route.Err.Error(), "(no answer yet)") {
				cause = "no answer yet"
			}
			state = poor.Render(paste.Printable(cause))
		}
		rows = append(rows, ansi.Truncate(paste.Printable(route.Route), p.width/2, "…")+"  "+state)
	}
	return bold.Render(title) + fmt.Sprintf(" %.1f s", p.elapsed.Seconds()), rows
}

func (p panel) inRoom() (title string, rows []string) {
	self, signaling := "you are "+p.self.Short(), good.Render("signaling online")
	if p.self == p.host {
		self += " (host)"
	}
	if p.offline {
		signaling = poor.Render("signaling offline")
	}
	id, _, _ := strings.Cut(p.roomID, "-")
	parts := []string{bold.Render("room " + id), self, signaling}
	if p.updates > 0 {
		parts = append(parts, fmt.Sprintf("%d updates", p.updates))
	}
	for _, prompt := range p.prompts {
		rows = append(rows, poor.Render("? "+paste.Printable(prompt)))
	}
	for _, peer := range p.peers {
		rows = append(rows, p.peerRow(peer))
	}
	if len(rows) == 0 {
		rows = []string{faint.Render("Nobody else is here. What you type waits for the first player.")}
	}
	return strings.Join(parts, faint.Render(" · ")), rows
}

func (p panel) peerRow(peer client.Peer) string {
	role, path := "", good.Render(fmt.Sprintf("%-6s", peer.Path))
	if peer.ID == p.host {
		role = "host"
	} else if peer.Guest {
		role = "guest"
	}
	if peer.Path == client.Relay {
		path = poor.Render(fmt.Sprintf("%-6s", peer.Path))
	}
	figures := fmt.Sprintf("%7.1f ms %3.0f%% loss", peer.RTT.Seconds()*1000, peer.Loss*100)
	if peer.Interrupted {
		figures = poor.Render(fmt.Sprintf("%*s", len(figures), "not answering"))
	}
	row := fmt.Sprintf("%s %-5s %s %s  ", bold.Render(peer.ID.Short()), role, path, figures)
	return row + plot.Render(graph(last(p.history[peer.ID], p.width-lipgloss.Width(row)-4)))
}

// graphFloor keeps the jitter of a fast link from filling its graph.
const graphFloor = 5 * time.Millisecond

// graph draws samples from zero to their highest.
func graph(samples []time.Duration) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	top := slices.Max(append([]time.Duration{graphFloor}, samples...))
	var drawn strings.Builder
	for _, sample := range samples {
		bar := '·'
		if sample > 0 {
			bar = bars[sample*time.Duration(len(bars)-1)/top]
		}
		drawn.WriteRune(bar)
	}
	return drawn.String()
}

func last(samples []time.Duration, n int) []time.Duration {
	return samples[len(samples)-min(len(samples), max(n, 0)):]
}
