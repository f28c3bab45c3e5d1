package bots

import (
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client"
)

const (
	// maxCauses bounds the table of failures, and maxStrangers that of other peers.
	maxCauses    = 64
	maxStrangers = 1 << 16
)

// ledger records what bots send, and holds what they receive against it. It is
// safe for concurrent use.
type ledger struct {
	epoch time.Time
	// failed is closed at the first failure.
	failed chan struct{}

	mu sync.Mutex
	// accounts has every bot of the run. The entry of one that has gone is nil.
	accounts  map[client.PeerID]*account
	strangers map[client.PeerID]bool
	totals    Summary

	joinTime, reliableLatency, unreliableLatency, tickLag timings
}

// account is the reliable traffic to one bot.
type account struct {
	closed bool // nothing more is sent
	from   map[client.PeerID]*flow
}

// flow numbers one bot's reliable messages to another, from 1.
type flow struct{ sent, heard int }

func newLedger() *ledger {
	return &ledger{
		epoch: time.Now(), failed: make(chan struct{}), accounts: map[client.PeerID]*account{}, strangers: map[client.PeerID]bool{},
		totals: Summary{Failures: map[string]int{}},
	}
}

func (l *ledger) lock() (unlock func()) {
	l.mu.Lock()
	return l.mu.Unlock
}

func (l *ledger) enrol(bot client.PeerID) {
	defer l.lock()()
	l.accounts[bot] = &account{from: map[client.PeerID]*flow{}}
}

func (l *ledger) stopSendingTo(bot client.PeerID) {
	defer l.lock()()
	l.accounts[bot].closed = true
}

func (l *ledger) retire(bot client.PeerID) {
	defer l.lock()()
	l.accounts[bot] = nil
}

// present counts the bots that have not gone.
func (l *ledger) present() (n int) {
	defer l.lock()()
	for _, account := range l.accounts {
		if account != nil {
			n++
		}
	}
	return n
}

// isPlaying reports whether peer is a bot that has not begun to leave.
func (l *ledger) isPlaying(peer client.PeerID) bool {
	defer l.lock()()
	return l.accounts[peer] != nil && !l.accounts[peer].closed
}

// meet notes a peer that a bot is linked with.
func (l *ledger) meet(peer client.PeerID) (isBot bool) {
	defer l.lock()()
	if _, isBot = l.accounts[peer]; !isBot && len(l.strangers) < maxStrangers {
		l.strangers[peer] = true
	}
	return isBot
}

// settled reports whether bot has heard the last of what each other bot sent it.
func (l *ledger) settled(bot client.PeerID) bool {
	defer l.lock()()
	for _, flow := range l.accounts[bot].from {
		if flow.heard < flow.sent {
			return false
		}
	}
	return true
}

// send has transmit, which must not block, queue the next message. The ledger is
// locked meanwhile, so that nothing is heard before it counts as sent.
func (l *ledger) send(from, to client.PeerID, channel client.Channel, transmit func([]byte) error) error {
	defer l.lock()()
	account, isBot := l.accounts[to]
	count, numbering := &l.totals.Unreliable.Sent, &flow{}
	switch {
	case !isBot:
		count = &l.totals.Unverified.Sent
	case account == nil || account.closed:
		return nil
	case channel == client.Reliable:
		if account.from[from] == nil {
			account.from[from] = numbering
		}
		count, numbering = &l.totals.Reliable.Sent, account.from[from]
	}
	err := transmit(message(from, to, numbering.sent+1, time.Since(l.epoch)))
	if err == nil {
		*count++
		numbering.sent++
	} else if errors.Is(err, client.ErrQueueFull) {
		l.totals.Refused++
	}
	return err
}

// receive checks a message that has reached bot.
func (l *ledger) receive(bot client.PeerID, event client.Event) {
	number, sentAt, intact := parseMessage(event.Peer, bot, event.Data)
	latency := event.At.Sub(l.epoch) - sentAt
	defer l.lock()()
	_, isBot := l.accounts[event.Peer]
	switch flow := l.accounts[bot].from[event.Peer]; {
	case !isBot:
		l.totals.Unverified.Received++
	case intact && event.Channel != client.Reliable:
		l.totals.Unreliable.Received++
		l.unreliableLatency.add(latency)
	case !intact || flow == nil || number > flow.sent:
		l.addFailure("message: arrived damaged")
	case number <= flow.heard:
		l.addFailure("message: arrived twice or out of order")
	default:
		flow.heard = number // What it skips stays missing from the count.
		l.totals.Reliable.Received++
		l.reliableLatency.add(latency)
	}
}

func (l *ledger) joined(took time.Duration) {
	defer l.lock()()
	l.joinTime.add(took)
}

func (l *ledger) ticked(lag time.Duration) {
	defer l.lock()()
	l.tickLag.add(lag)
}

func (l *ledger) fail(cause string) {
	defer l.lock()()
	l.addFailure(cause)
}

func (l *ledger) addFailure(cause string) {
	if len(l.totals.Failures) == 0 {
		close(l.failed)
	}
	if l.totals.Failures[cause] == 0 && len(l.totals.Failures) >= maxCauses {
		cause = "other causes"
	}
	l.totals.Failures[cause]++
}

func (l *ledger) summarize(config Config) Summary {
	defer l.lock()()
	s := l.totals
	s.Players, s.Rooms, s.TickRate, s.maxLatency = config.Players, config.rooms(), config.TickRate, config.MaxLatency
	s.Failures, s.Unverified.Peers = maps.Clone(s.Failures), len(l.strangers)
	s.JoinTime, s.TickLag = l.joinTime.percentiles(), l.tickLag.percentiles()
	s.Reliable.Latency, s.Unreliable.Latency = l.reliableLatency.percentiles(), l.unreliableLatency.percentiles()
	return s
}
