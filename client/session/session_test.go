//go:build !js

package session_test

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
)

func TestADishonestServerGetsNoBadSignalThrough(t *testing.T) {
	script := func(t *testing.T) []wire.Frame {
		now, stranger := time.Now(), identity.Generate()
		first := fromBob(t, offer("first"))
		altered, renamed, renonced := fromBob(t, offer("genuine")), sign(t, stranger, scope, alice.ID(), offer("renamed"), now), first
		altered.Message.SDP, renamed.Signer, renonced.Nonce = "altered", bob.ID(), wire.NewNonce()
		elsewhere, toAnother := sign(t, bob, session.NewRoomID().Scope(), alice.ID(), offer("scope"), now), sign(t, bob, scope, stranger.ID(), offer("target"), now)
		rescoped, retargeted := elsewhere, toAnother
		rescoped.Scope, retargeted.Target = scope, alice.ID()
		last := fromBob(t, offer("last"))
		spoiler := last // A forgery must not use up the nonce of the real one.
		spoiler.Signature[0]++
		return []wire.Frame{
			bothListed, first, first, altered, renamed, renonced, elsewhere, toAnother, rescoped, retargeted,
			sign(t, bob, scope, alice.ID(), offer("stale"), now.Add(-31*time.Second)),
			sign(t, bob, scope, alice.ID(), offer("early"), now.Add(31*time.Second)),
			spoiler, last,
		}
	}
	simulate(t, scripted(0, script), func(w world) {
		got := events(open(w.T, alice, w.dial(alice, w.machine())), session.Received)
		if len(got) != 2 || got[0].Message.SDP != "first" || got[1].Message.SDP != "last" || got[1].Peer != bob.ID() {
			w.Errorf("received %+v, want the first and the last", got)
		}
	})
}

func TestAServerThatTurnsTimeBackCannotReplayGossip(t *testing.T) {
	var old session.Signal
	script := func(t *testing.T) []wire.Frame {
		return []wire.Frame{bothListed, old, sign(t, bob, scope, alice.ID(), offer("new"), time.Now().Add(-5*time.Minute))}
	}
	simulate(t, scripted(-5*time.Minute, script), func(w world) {
		gossip := newPipe("gossip", session.Broadcast)
		s := open(w.T, alice, gossip)
		old = fromBob(w.T, offer("old"))
		gossip.deliver(old)
		time.Sleep(5 * time.Minute)
		must(w, s.Attach(w.dial(alice, w.machine())))
		if got := events(s, session.Received); len(got) != 2 || got[1].Message.SDP != "new" {
			w.Errorf("received %+v, want each signal once", got)
		}
	})
}

func TestTheSameSignalOverBothTransportsIsDeliveredOnce(t *testing.T) {
	simulate(t, honest, func(w world) {
		gossip, socket := newPipe("gossip", session.Broadcast), w.dial(alice, w.machine())
		s, sender := open(w.T, alice, gossip, socket), w.dial(bob, w.machine())
		first, second := fromBob(w.T, offer("gossip first")), fromBob(w.T, offer("server first"))
		gossip.deliver(first)
		must(w, errors.Join(sender.Send(first), sender.Send(second)))
		time.Sleep(time.Second)
		gossip.deliver(second)
		if got := events(s, session.Received); len(got) != 2 || got[0].Via != gossip || got[1].Via != socket {
			w.Errorf("received %+v, want each on the transport that was first", got)
		}
	})
}

func TestANonceBelongsToItsSigner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gossip, genuine := newPipe("gossip", session.Broadcast), fromBob(t, offer("genuine"))
		s := open(t, alice, gossip)
		borrowed, err := wire.SignSignal(identity.Generate(), scope, alice.ID(), offer("borrowed"), time.Now(), genuine.Nonce)
		must(t, err)
		gossip.deliver(borrowed)
		gossip.deliver(genuine)
		if got := events(s, session.Received); len(got) != 2 {
			t.Errorf("received %+v, want both", got)
		}
	})
}

func TestRoutesStick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gossip, socket := newPipe("gossip", session.Broadcast), newPipe("socket", session.Unreachable)
		s := open(t, alice, gossip, socket)
		expect := func(want *pipe, when string) {
			t.Helper()
			gossip.sent, socket.sent = 0, 0
			if err := s.Send(bob.ID(), answer("v=0")); err != nil || want.sent != 1 || gossip.sent+socket.sent != 1 {
				t.Fatalf("%s: want one signal on %v, got %d on gossip, %d on the socket, error %v", when, want, gossip.sent, socket.sent, err)
			}
		}
		expect(gossip, "while no roster holds the peer")
		socket.reach = session.Listed
		expect(socket, "once a roster does")
		forged := fromBob(t, offer("genuine"))
		forged.Message.SDP = "forged"
		gossip.deliver(forged)
		expect(socket, "after a forgery")
		first := fromBob(t, offer("first"))
		gossip.deliver(first)
		expect(gossip, "after the first verified signal")
		socket.deliver(first)
		expect(gossip, "after a duplicate")
		socket.deliver(fromBob(t, answer("same negotiation")))
		expect(gossip, "after an answer on the other path")
		socket.deliver(fromBob(t, offer("new negotiation")))
		expect(socket, "after an offer on the other path")
		gossip.deliver(fromBob(t, offer("another")))
		gossip.refusal = errors.New("over its limit")
		expect(socket, "when the sticky path refuses")
		if must(t, s.SendVia(gossip, bob.ID(), answer("v=0"))); socket.sent != 2 {
			t.Error("a signal was lost because the chosen path refused it")
		}
		gossip.refusal = nil
		must(t, gossip.Close())
		synctest.Wait()
		expect(socket, "after the sticky path closed")
		s.Detach(socket)
		wantError(t, s.Send(bob.ID(), answer("v=0")), session.ErrOffline)
	})
}

func TestUnwantedAndUnreadSignalsTakeNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gossip := newPipe("gossip", session.Broadcast)
		s, err := session.New(session.Config{Key: alice, Scope: scope, Accept: func(signer identity.PeerID) bool { return signer == bob.ID() }})
		must(t, errors.Join(err, s.Attach(gossip)))
		gossip.deliver(sign(t, identity.Generate(), scope, alice.ID(), offer("stranger"), time.Now()))
		if queued := len(s.Events()); queued != 0 {
			t.Errorf("%d of a stranger's signals were queued", queued)
		}
		for range cap(s.Events()) + 1 {
			gossip.deliver(fromBob(t, offer("flood")))
		}
		must(t, gossip.Close())
		if lost := events(s, session.TransportLost); len(lost) != 1 {
			t.Errorf("%d losses were reported behind the flood", len(lost))
		}
		must(t, s.Close())
	})
}

func TestOnlyAnUnexpectedCloseIsReportedAndOnce(t *testing.T) {
	simulate(t, honest, func(w world) {
		s := open(w.T, alice)
		for name, c := range map[string]struct {
			end  func(*session.WebSocket, *simnet.Host)
			want error
		}{
			"reset":      {func(_ *session.WebSocket, machine *simnet.Host) { machine.CutStreams(false) }, session.ErrUnreachable},
			"silence":    {func(_ *session.WebSocket, machine *simnet.Host) { machine.CutStreams(true) }, session.ErrUnreachable},
			"superseded": {func(*session.WebSocket, *simnet.Host) { w.dial(alice, w.machine()) }, session.ErrSuperseded},
			"detached":   {func(socket *session.WebSocket, _ *simnet.Host) { s.Detach(socket) }, nil},
		} {
			machine := w.machine()
			socket := w.dial(alice, machine)
			must(w, s.Attach(socket))
			c.end(socket, machine)
			time.Sleep(25 * time.Second)
			lost := events(s, session.TransportLost)
			if c.want == nil && len(lost) != 0 || c.want != nil && (len(lost) != 1 || lost[0].Via != socket || !errors.Is(lost[0].Err, c.want)) {
				w.Errorf("%s: losses = %+v, want %v", name, lost, c.want)
			}
			if sockets := machine.OpenSockets(); sockets != 0 {
				w.Errorf("%s: %d sockets are open", name, sockets)
			}
			wantError(w.T, s.Send(alice.ID(), offer("v=0")), session.ErrOffline)
		}
	})
}

func TestAClosedSessionTakesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		early, late := newPipe("early", session.Listed), newPipe("late", session.Listed)
		s := open(t, alice, early)
		must(t, s.Close())
		wantError(t, s.Attach(late), net.ErrClosed)
		wantError(t, s.Send(bob.ID(), offer("v=0")), session.ErrOffline)
		<-early.closed
		<-late.closed
		if event, more := <-s.Events(); more {
			t.Errorf("got %+v after Close", event)
		}
	})
}

func TestASlowReaderGetsTheLastRoster(t *testing.T) {
	script := func(*testing.T) []wire.Frame {
		frames := []wire.Frame{bothListed}
		for range 600 { // That is more events than a session queues.
			frames = append(frames, wire.PeerLeft{Peer: bob.ID()}, wire.PeerJoined{Peer: bob.ID()})
		}
		return append(frames, wire.RoomState{Peers: []identity.PeerID{bob.ID()}})
	}
	simulate(t, scripted(0, script), func(w world) {
		s := open(w.T, alice, w.dial(alice, w.machine()))
		rosters := append(events(s, session.RosterChanged), events(s, session.RosterChanged)...)
		if last := rosters[len(rosters)-1].Roster; len(last) != 1 || last[0] != bob.ID() {
			w.Errorf("the last of %d rosters is %v, want the server's last", len(rosters), last)
		}
	})
}
