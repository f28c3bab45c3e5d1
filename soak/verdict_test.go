//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
)

func TestMain(m *testing.M) {
	servePlayer()
	os.Exit(m.Run())
}

// wantFault checks that j has no fault, or else one that says want.
func wantFault(t *testing.T, name string, j *Journal, want string) {
	t.Helper()
	if got := fmt.Sprint(j.Faults); (want == "") != (len(j.Faults) == 0) || !strings.Contains(got, want) {
		t.Errorf("%s: the faults are %s, want %q", name, got, want)
	}
}

func TestWitnessHoldsEventsToThePromise(t *testing.T) {
	message := func(to client.PeerID, channel client.Channel, number uint64) client.Event {
		data := stream{From: "ann", To: to, ID: 7}.message(channel, number)
		return client.Event{Kind: client.Message, Peer: "ann", Channel: channel, Data: data}
	}
	var (
		joined, left = client.Event{Kind: client.PeerJoined, Peer: "ann"}, client.Event{Kind: client.PeerLeft, Peer: "ann"}
		closed       = client.Event{Kind: client.RoomClosed}
		one, two     = message("bob", client.Reliable, 1), message("bob", client.Reliable, 2)
		state        = message("bob", client.Unreliable, 9)
		flipped, cut = message("bob", client.Reliable, 1), one
	)
	flipped.Data[len(flipped.Data)-1] ^= 1
	cut.Data = cut.Data[:3]
	for name, c := range map[string]struct {
		events []client.Event
		want   string
	}{
		"kept":          {[]client.Event{joined, one, state, two, left, joined, one, left, closed}, ""},
		"gap":           {[]client.Event{joined, two}, "skipped"},
		"repeat":        {[]client.Event{joined, one, one}, "twice or late"},
		"flipped bit":   {[]client.Event{joined, flipped}, "damaged"},
		"cut short":     {[]client.Event{joined, cut}, "damaged"},
		"another's":     {[]client.Event{joined, message("cat", client.Reliable, 1)}, "damaged"},
		"early message": {[]client.Event{one}, "outside"},
		"late message":  {[]client.Event{joined, left, state}, "outside"},
		"joined twice":  {[]client.Event{joined, joined}, "PeerJoined came twice"},
		"left twice":    {[]client.Event{joined, left, left}, "without PeerJoined"},
		"never left":    {[]client.Event{joined, closed}, "without a PeerLeft"},
		"misbehaved":    {[]client.Event{joined, {Kind: client.PeerLeft, Peer: "ann", Cause: client.Misbehaved}}, "misbehaved"},
	} {
		w, j := witness{self: "bob", links: map[client.PeerID]*link{}}, newJournal()
		for _, event := range c.events {
			w.see(event, j)
		}
		wantFault(t, name, j, c.want)
	}
}

func TestAuditComparesBothEnds(t *testing.T) {
	for name, c := range map[string]struct {
		id, heard uint64
		cause     client.Cause
		began     int64
		want      string
	}{
		"all arrived":               {7, 3, client.Left, 0, ""},
		"the last is missing":       {7, 2, client.Left, 0, "missing"},
		"all are missing":           {0, 0, client.Left, 0, "missing"},
		"a later link, never used":  {0, 0, client.Left, 20, ""},
		"missing after a lost link": {7, 2, client.Lost, 0, ""},
		"more than were accepted":   {7, 4, client.Lost, 0, "refused"},
	} {
		j := newJournal()
		audit([]link{
			{Sent: stream{"ann", "bob", 7, 3}, Cause: client.SelfLeft, Began: time.Unix(0, 0), Ended: time.Unix(10, 0)},
			{Sent: stream{"bob", "ann", 9, 0}, Heard: stream{"ann", "bob", c.id, c.heard}, Cause: c.cause, Began: time.Unix(c.began, 0), Ended: time.Unix(c.began+10, 0)},
		}, j)
		wantFault(t, name, j, c.want)
	}
}

func TestJoinsMustKeepSucceeding(t *testing.T) {
	for name, c := range map[string]struct {
		outcomes []bool
		want     string
	}{
		"a few fail": {slices.Repeat(append(slices.Repeat([]bool{true}, 50), false, false), 4), ""},
		"they stop":  {append(slices.Repeat([]bool{true}, 500), false, false, false), "in a row"},
		"many fail":  {slices.Repeat([]bool{true, true, false}, 10), "10 of 30"},
		"none tried": {nil, "0 of 0"},
	} {
		j := newJournal()
		owedJoins{"ann": c.outcomes}.judge(j)
		wantFault(t, name, j, c.want)
	}
}

func TestTrendTellsALeakFromWarmUpAndNoise(t *testing.T) {
	for name, c := range map[string]struct {
		added func(joins int) Usage
		want  string
	}{
		"flat":                    {func(int) Usage { return Usage{} }, ""},
		"a table that levels off": {func(joins int) Usage { return Usage{heap: min(joins, 300) << 12} }, ""},
		"a dip and a spike":       {func(joins int) Usage { return map[int]Usage{400: {-9, -9, -1 << 20}, 900: {9, 9, 1 << 20}}[joins] }, ""},
		"a goroutine a join":      {func(joins int) Usage { return Usage{goroutines: joins} }, "goroutines grew"},
		"a descriptor a join":     {func(joins int) Usage { return Usage{descriptors: joins} }, "descriptors grew"},
		"a KiB a join":            {func(joins int) Usage { return Usage{heap: joins << 10} }, "heap grew"},
	} {
		var samples []sample
		for joins := 100; joins <= 900; joins += 100 {
			samples = append(samples, sample{time.Duration(joins) * time.Second, joins, c.added(joins)})
		}
		j := newJournal()
		trendOf(samples).judge("ann", j)
		wantFault(t, name, j, c.want)
	}
}
