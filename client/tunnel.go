package client

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// maxTunnelSignals holds a few signals from every member.
const maxTunnelSignals = 8 * MaxPlayers

// errUnsure has a session try its other transports too.
var errUnsure = errors.New("signal went through a member that may have no link to its target")

// signalFrame carries a signed signal over a link.
type signalFrame struct {
	_ struct{} `cbor:",toarray"`
	// To asks the receiver to pass the signal on. It is empty on the last hop.
	To     PeerID
	Signal []byte
}

// tunnel is a session.Transport through a room's own links, so that members
// need no server to reach each other. A signal takes at most one hop between.
type tunnel struct {
	room    *Room
	stack   network.Stack
	budget  *rate.Limiter
	signals chan *session.Signal
	closed  chan struct{}
	closing sync.Once
	parent  *tunnel // set in a loan
}

// lend returns the tunnel for one attempt at a match, whose Close leaves t open.
func (t *tunnel) lend() *tunnel {
	return &tunnel{room: t.room, stack: t.stack, budget: t.budget, signals: t.signals, closed: make(chan struct{}), parent: t}
}

func (k *core) tunnelFor(scope session.Scope) *tunnel {
	if k.tunnels[scope] == nil {
		k.tunnels[scope] = &tunnel{
			room: k.room, stack: k.client.guard.Stack(), budget: k.signalBudget,
			signals: make(chan *session.Signal, maxTunnelSignals), closed: make(chan struct{}),
		}
	}
	return k.tunnels[scope]
}

func (*tunnel) String() string { return "room links" }

// Now is the host's time, which members share whatever their own clocks say.
func (t *tunnel) Now() time.Time { return t.stack.Now().Add(t.room.view.Load().clock) }

// hop returns the link that leads to target: its own unless a detour is needed,
// else the host's, else any member's.
func (t *tunnel) hop(target PeerID, detour bool) (linkedPeer, bool) {
	v := t.room.view.Load()
	works := func(p linkedPeer) bool { return p.source != nil && !p.interrupted && !p.link.Plain() }
	forwards := func(p linkedPeer) bool { return works(p) && p.peer != target && !p.member.Guest }
	switch member, ok := v.roster.Member(target); {
	case !ok || member.Plain || v.closed != nil:
		return linkedPeer{}, false
	case !detour && works(v.byID[target]):
		return v.byID[target], true
	case v.guest: // Its signals are not passed on.
		return linkedPeer{}, false
	case forwards(v.byID[v.following]):
		return v.byID[v.following], true
	case v.roster.Rules.Star:
		return linkedPeer{}, false
	}
	for _, i := range rand.Perm(len(v.linked)) { // Not always the same, since it may have no link to target.
		if forwards(v.linked[i]) {
			return v.linked[i], true
		}
	}
	return linkedPeer{}, false
}

// Reach is Linked for a peer whose link works, or that has none yet. When a
// link is interrupted the peer may have lost all of its links, so a server is
// the better bet.
func (t *tunnel) Reach(peer PeerID) session.Reach {
	if _, ok := t.hop(peer, false); !ok {
		return session.Unreachable
	}
	if t.room.view.Load().byID[peer].interrupted {
		return session.Broadcast
	}
	return session.Linked
}

func (t *tunnel) Send(signal session.Signal) error {
	// A link that is being renegotiated cannot carry its own descriptions.
	hop, ok := t.hop(signal.Target, signal.Scope == t.room.scope && signal.Message.Type != session.Candidate)
	if !ok || hop.link.Congested() {
		return ErrOffline
	}
	encoded, err := wire.EncodeFrame(signal)
	if err != nil {
		return err
	}
	if !t.budget.AllowN(time.Now(), frameCost(encoded)) {
		return ErrOffline
	}
	carried := signalFrame{Signal: encoded}
	if hop.peer != signal.Target {
		carried.To = signal.Target
	}
	hop.link.SendControl(encode(frame{Signal: &carried}))
	if carried.To != "" && hop.peer != t.room.view.Load().roster.Host {
		return errUnsure
	}
	return nil
}

func (t *tunnel) Receive() (session.Delivery, error) {
	select {
	case signal := <-t.signals:
		return session.Delivery{Signal: signal}, nil
	case <-t.closed:
	case <-cmp.Or(t.parent, t).closed:
	}
	return session.Delivery{}, net.ErrClosed
}

func (t *tunnel) Close() error {
	t.closing.Do(func() { close(t.closed) })
	return nil
}

// mayForward keeps others from using up a member's budget, or getting it taken
// for a flooder. The host is not limited by its members.
func (k *core) mayForward(signal []byte) bool {
	if k.state.Hosting() {
		return true
	}
	spare := k.signalBudget.TokensAt(k.now) > float64(k.signalBudget.Burst()/2)
	return spare && k.signalBudget.AllowN(k.now, frameCost(signal))
}

// onSignalFrame passes a signal on, or hands it to the session of its scope,
// which verifies it.
func (k *core) onSignalFrame(from *peer, carried signalFrame) error {
	parsed, _ := wire.ParseFrame(carried.Signal)
	signal, ok := parsed.(wire.Signal)
	switch {
	case !ok:
		return errors.New("malformed signal")
	case carried.To != "" && (signal.Signer != from.id || signal.Target != carried.To):
		return errors.New("signal is in another peer's name")
	case carried.To != "":
		if next := k.peers[carried.To]; next.linked() && !next.link.Congested() && k.mayForward(carried.Signal) {
			if k.state.Hosting() && next.rosterSent != k.rosterVersion {
				k.sendRosters() // The target answers only members that it knows of.
			}
			k.sendFrame(next, frame{Signal: &signalFrame{Signal: carried.Signal}})
		}
	case k.tunnels[signal.Scope] != nil:
		select {
		case k.tunnels[signal.Scope].signals <- &signal:
		default:
		}
	}
	return nil
}
