//go:build linux

package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client"
)

const (
	// cycleEvery keeps each room's host under the 1,200 frames a minute that a server
	// takes from one socket. A steady pace also holds the nonce tables, which cover
	// the last minute, at a steady size.
	cycleEvery      = 40 * time.Millisecond
	cyclesPerSample = 500
)

// runCycles has one client join and leave n times. Its host keeps an invite-only
// room and an open one, which admit in different ways, and it takes them in turn.
func runCycles(l *lab, n int) error {
	if n < minSamples {
		return fmt.Errorf("-n must be at least %d", minSamples)
	}
	signaling := &server{name: "server"}
	serverErr := l.startServer(signaling)
	host, hostErr := l.startPlayer("host")
	joiner, joinerErr := l.startPlayer("joiner")
	if err := errors.Join(serverErr, hostErr, joinerErr); err != nil {
		return err
	}
	l.subjects = []*subject{
		{name: joiner.name, usage: joiner.usage, joins: joiner.joins.Load},
		{name: host.name, usage: host.usage, joins: joiner.joins.Load},
		{name: signaling.name, usage: signaling.usage, joins: joiner.joins.Load},
	}
	var invites [2]string
	for i := range invites {
		entry := Entry{Stay: fmt.Sprint(i), Seat: Seat{Name: host.name, Servers: []string{signaling.ready.URL}}, Open: i == 1}
		if err := host.call("Enter", entry, &invites[i]); err != nil {
			return fmt.Errorf("hosting: %w", err)
		}
	}
	pace := time.NewTicker(cycleEvery)
	defer pace.Stop()
	samples, done := max(minSamples, n/cyclesPerSample), 0
	for i := range samples {
		for ; done < n*(i+1)/samples; done++ {
			<-pace.C
			if err := cycle(joiner, invites[done%len(invites)]); err != nil {
				return fmt.Errorf("cycle %d: %w", done+1, err)
			}
		}
		if err := l.checkpoint(fmt.Sprintf("%5d cycles", done), joiner, host); err != nil {
			return err
		}
	}
	// The audit has checked the joiner's messages of each cycle that ended so.
	if left := l.findings.Counts["PeerLeft: "+string(client.Left)]; left != n {
		l.findings.Faults[fmt.Sprintf("%d clean leaves were seen in %d cycles", left, n)]++
	}
	return nil
}

func cycle(joiner *player, invite string) error {
	const stay = "cycle"
	began := time.Now()
	if err := joiner.call("Enter", Entry{Stay: stay, Seat: Seat{Name: joiner.name}, Invite: invite}, nil); err != nil {
		return err
	}
	joiner.joins.Add(1)
	err := errors.Join(joiner.call("AwaitGreeting", stay, nil), joiner.call("Leave", stay, nil))
	if time.Since(began) > time.Second {
		joiner.lab.count("cycles that took over a second")
	}
	return err
}
