package dialer

import (
	"cmp"
	"errors"
	"time"

	"github.com/roomlink/roomlink/client/session"
)

const (
	// gossipCheckInterval paces the check for gossip peers while no server is up.
	gossipCheckInterval = time.Second
	// handoverTime is how long the first route may take to open, or a new host to
	// appear on a working server, before that counts as being offline.
	handoverTime = 2 * time.Second
)

// reportOnline emits Offline or Online if that has changed, once the room is found.
func (d *driver) reportOnline() {
	if !d.search.found || d.search.stopped || len(d.pending) >= maxPendingEvents {
		return
	}
	online := d.search.settled != noRoute || d.topic != nil && d.topic.Err() == nil
	switch {
	case online && d.offline:
		d.offline = false
		d.emit(Event{Kind: Online})
	case !online && !d.offline && !d.handingOver():
		d.offline = true
		d.emit(Event{Kind: Offline, Err: d.offlineCause()})
	}
}

// handingOver reports whether it is too soon to call the lack of a route a fault.
func (d *driver) handingOver() bool {
	expected := d.lastLoss == nil || errors.Is(d.lastLoss, ErrRoomNotFound) || errors.Is(d.lastLoss, session.ErrCookieRefused)
	return expected && time.Since(d.lostAt) < handoverTime
}

func (d *driver) offlineCause() error {
	if d.topic != nil {
		return errors.Join(d.lastLoss, d.topic.Err())
	}
	return cmp.Or(d.lastLoss, session.ErrOffline)
}

func (d *driver) giveUp(cause error) {
	if !d.search.stopped {
		return // A member rests until it is woken. Offline has told its owner.
	}
	d.publishOutcomes()
	d.emit(Event{Kind: Failed, Err: cmp.Or(cause, error(&Error{Outcomes: d.Outcomes()}))})
	d.loseGossip()
}

func (d *driver) publishOutcomes() {
	var outcomes []Outcome
	for i, route := range d.search.routes {
		outcomes = append(outcomes, Outcome{Route: d.servers[i].String(), Err: route.outcome})
	}
	if d.topic != nil {
		outcomes = append(outcomes, Outcome{Route: "gossip", Err: d.gossipOutcome()})
	}
	d.outcomes.Store(&outcomes)
}

func (d *driver) gossipOutcome() error {
	if err := d.topic.Err(); err != nil || d.search.found {
		return err
	}
	if _, announced := d.topic.Announced(d.search.host); announced || d.search.host == "" && len(d.announcers) > 0 {
		return ErrHostSilent
	}
	return ErrRoomNotFound
}
