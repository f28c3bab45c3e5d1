package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/roomlink/roomlink/internal/bots"
)

// summaryLine is the last line of demo and bots. Sent, Received and Lost count
// reliable messages between bots.
type summaryLine struct {
	Event      string          `json:"event"`
	Players    int             `json:"players"`
	Sent       int             `json:"sent"`
	Received   int             `json:"received"`
	Lost       int             `json:"lost"`
	Refused    int             `json:"refused"`
	Rooms      int             `json:"rooms"`
	Joins      int             `json:"joins"`
	TickRate   float64         `json:"tickRate"`
	JoinMs     *percentileLine `json:"joinMs"`
	LatencyMs  *percentileLine `json:"latencyMs"`
	Unreliable unreliableLine  `json:"unreliable"`
	Unverified unverifiedLine  `json:"unverified"`
	Failures   map[string]int  `json:"failures"`
	TickLagMs  *percentileLine `json:"tickLagMs"`
	Overloaded bool            `json:"overloaded"`
}

type unreliableLine struct {
	Sent      int             `json:"sent"`
	Received  int             `json:"received"`
	LatencyMs *percentileLine `json:"latencyMs"`
}

type unverifiedLine struct {
	Peers    int `json:"peers"`
	Sent     int `json:"sent"`
	Received int `json:"received"`
}

// percentileLine is nil when nothing was measured.
type percentileLine struct {
	P50 float64 `json:"p50"`
	P90 float64 `json:"p90"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

func percentiles(p bots.Percentiles) *percentileLine {
	if p.Count == 0 {
		return nil
	}
	return &percentileLine{milliseconds(p.P50), milliseconds(p.P90), milliseconds(p.P99), milliseconds(p.Max)}
}

func (p *percentileLine) row(label string) string {
	if p == nil {
		return fmt.Sprintf("%-20s not measured", label)
	}
	return fmt.Sprintf("%-20s %8.2f %8.2f %8.2f %8.2f", label, p.P50, p.P90, p.P99, p.Max)
}

func (c *console) printSummary(s bots.Summary) {
	line := summaryLine{
		Event: "summary", Players: s.Players, Rooms: s.Rooms, Joins: s.JoinTime.Count, TickRate: s.TickRate,
		Sent: s.Reliable.Sent, Received: s.Reliable.Received, Lost: s.Lost(), Refused: s.Refused,
		JoinMs: percentiles(s.JoinTime), LatencyMs: percentiles(s.Reliable.Latency),
		Unreliable: unreliableLine{s.Unreliable.Sent, s.Unreliable.Received, percentiles(s.Unreliable.Latency)},
		Unverified: unverifiedLine(s.Unverified), Failures: s.Failures,
		TickLagMs: percentiles(s.TickLag), Overloaded: s.Overloaded(),
	}
	text := []string{
		"",
		fmt.Sprintf("players      %d, rooms %d, joins %d", line.Players, line.Rooms, line.Joins),
		fmt.Sprintf("reliable     %d sent, %d received, %d lost", line.Sent, line.Received, line.Lost),
		fmt.Sprintf("unreliable   %d sent, %d received", s.Unreliable.Sent, s.Unreliable.Received),
	}
	if s.Refused > 0 {
		text = append(text, fmt.Sprintf("refused      %d not sent, because a peer's queue was full", s.Refused))
	}
	if other := s.Unverified; other.Peers > 0 {
		text = append(text, fmt.Sprintf("unverified   %d sent, %d received, with other peers: %d", other.Sent, other.Received, other.Peers))
	}
	for _, cause := range slices.Sorted(maps.Keys(s.Failures)) {
		text = append(text, fmt.Sprintf("failure      %d x %s", s.Failures[cause], cause))
	}
	text = append(text, "", fmt.Sprintf("%-20s %8s %8s %8s %8s", "milliseconds", "p50", "p90", "p99", "max"),
		line.JoinMs.row("join"), line.LatencyMs.row("reliable latency"), line.Unreliable.LatencyMs.row("unreliable latency"),
		line.TickLagMs.row("tick lag"))
	if line.Overloaded {
		text = append(text, "", "This process was the bottleneck: its ticks ran late, so the times above are too",
			"high. Use fewer players, smaller rooms or a lower tick rate.")
	}
	c.print(line, text...)
}
