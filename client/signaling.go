package client

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// notePrefix starts a note. It reads as a candidate that is never dialed, so a plain peer
// that gets a knock ignores it.
const notePrefix = "candidate:0 1 tcp 1 0.0.0.0 9 typ host tcptype active roomlink "

// note is what roomlink peers tell each other over signaling, beside
// descriptions and candidates. One field is set.
type note struct {
	// Knock asks an open room's host for an offer. It is the joiner's instance.
	Knock   uint64       `cbor:"1,keyasint,omitempty"`
	Refusal *refusalNote `cbor:"2,keyasint,omitempty"`
	Repair  *repairNote  `cbor:"3,keyasint,omitempty"`
	Claim   *claimNote   `cbor:"4,keyasint,omitempty"`
}

type refusalNote struct {
	Reason membership.Refusal `cbor:"1,keyasint"`
	// Instance is the joiner's, so that a refusal cannot hit a later attempt.
	Instance uint64           `cbor:"2,keyasint"`
	Game     string           `cbor:"3,keyasint,omitempty"`
	Chain    membership.Chain `cbor:"4,keyasint,omitempty"`
}

func (n note) message() session.Message {
	text := notePrefix + base64.RawStdEncoding.EncodeToString(encode(n))
	if n.Knock != 0 {
		return session.Message{Type: session.Candidate, Candidate: session.ICECandidate{Candidate: text, SDPMid: new("0"), SDPMLineIndex: new(uint64(0))}}
	}
	return session.Message{Type: session.Answer, SDP: text} // A candidate is too small for the others.
}

// parseNote reports whether message is a note. A malformed one is empty.
func parseNote(message session.Message) (n note, ok bool) {
	text, ok := strings.CutPrefix(message.SDP+message.Candidate.Candidate, notePrefix)
	if !ok {
		return n, false
	}
	if raw, err := base64.RawStdEncoding.DecodeString(text); err != nil || cbor.Unmarshal(raw, &n) != nil {
		return note{}, true
	}
	return n, true
}

// encode is for this package's own structs, all of whose fields have an encoding.
func encode[T note | frame | greeting | membership.Roster](value T) []byte {
	encoded, _ := cbor.Marshal(value)
	return encoded
}

// startDialer begins signaling. Host is as in dialer.Config.
func (k *core) startDialer(host PeerID, opening func() *session.Message) (err error) {
	config := k.client.config
	if config.Gossip != nil {
		k.gossipAddrs = config.Gossip.Addrs()
	}
	k.dialer, err = dialer.Start(dialer.Config{
		Key: config.Key, Scope: k.room.scope, Host: host, Returning: k.joining != nil && host == k.self, Open: k.open(), Servers: k.servers,
		Gossip: config.Gossip, Bootstrap: k.ticket.Bootstrap, Network: config.Network, Opening: opening, Dial: k.door.Dial,
		Accept: func(signer PeerID) bool {
			v := k.room.view.Load()
			return v.following == k.self || v.following == signer || len(v.roster.Members) == 0 || v.roster.Has(signer)
		},
	})
	if err != nil {
		return err
	}
	k.publish()
	if k.match != nil {
		return nil
	}
	return k.dialer.Attach(k.tunnelFor(k.room.scope))
}

func (k *core) onSignaling(event dialer.Event) {
	switch event.Kind {
	case dialer.Dialing:
		if event.Chosen {
			k.startKeeper(event.Server)
		}
	case dialer.Contact:
		k.onContact(event)
	case dialer.Rival:
		k.claim(event.Peer, event.Via)
	case dialer.Received:
		k.onSignal(event.Peer, event.Via, event.Message)
	case dialer.RosterChanged:
		k.onListing(event.Via, event.Roster)
	case dialer.ServerUp:
		k.log.Debug("signaling server is up", "server", event.Server.String())
		if !k.state.Hosting() { // A joiner has passed over the rosters of its race.
			k.rosters[event.Via] = event.Roster
		}
		if !k.serverChangedAt.IsZero() {
			k.serverChangedAt = k.now
		}
		socket, _ := event.Via.(*session.WebSocket)
		k.door.Carry(socket)
		k.selectServer(event.Server, true)
		k.onServerUp()
	case dialer.ServerDown:
		k.log.Debug("signaling server is lost", "server", event.Server.String(), "err", event.Err)
		if !errors.Is(event.Err, ErrRoomNotFound) { // Otherwise it is the host that has left the server.
			k.serverChangedAt = k.now
		}
		clear(k.rosters)
		k.door.Carry(nil)
	case dialer.Offline:
		k.notify(Event{Kind: SignalingOffline, Err: event.Err})
	case dialer.Online:
		k.notify(Event{Kind: SignalingOnline})
	case dialer.Failed:
		if k.isReady {
			k.notify(Event{Kind: SignalingOffline, Err: event.Err})
		} else if k.match == nil || k.match.config.via == nil {
			k.leave(event.Err, 0)
		}
	}
}

// listed reports whether a server or gossip lists peer in this room.
func (k *core) listed(peer PeerID) bool {
	for via := range k.rosters {
		if via.Reach(peer) >= session.Listed || slices.Contains(k.rosters[via], peer) {
			return true
		}
	}
	return false
}

// onListing handles a transport's new roster.
func (k *core) onListing(via session.Transport, roster []PeerID) {
	if k.joining != nil && !k.joining.found {
		return // The race has many rosters, and its contacts are what counts.
	}
	before := k.rosters[via]
	k.rosters[via] = roster
	if k.state.Hosting() && k.open() {
		k.onOpenListing(via, before, roster)
	}
	for _, p := range k.peers {
		if p.joiner && p.source == nil && slices.Contains(before, p.id) != slices.Contains(roster, p.id) {
			if p.withdrawn = slices.Contains(before, p.id); p.withdrawn && p.held != nil {
				k.lose(p, Closed, nil) // The game need not go on thinking about it.
			}
		}
	}
	for _, id := range roster {
		if p := k.peers[id]; p != nil && p.link != nil && p.unsent && !slices.Contains(before, id) {
			k.describe(p, nil)
		}
	}
}

// send seals message, unless the room is open, and sends it by via or else by
// the best route.
func (k *core) send(to PeerID, via session.Transport, code invite.Code, message session.Message) (err error) {
	if !k.open() {
		if message, err = k.sealer.Seal(message, to, code); err != nil {
			return err
		}
	}
	if via != nil {
		err = k.dialer.SendVia(via, to, message)
	} else {
		err = k.dialer.Send(to, message)
	}
	if errors.Is(err, errUnsure) {
		return nil
	} else if err != nil {
		k.log.Debug("signal not sent", "peer", to, "err", err)
	}
	return err
}

// codesFor lists the codes under which from may have sealed a signal.
func (k *core) codesFor(from PeerID) (codes []invite.Code) {
	if p := k.peers[from]; p != nil {
		codes = append(codes, p.code)
	}
	if k.joining != nil {
		codes = append(codes, k.joining.code)
	}
	if _, vanished := k.state.Roster.Absentee(from); vanished || k.state.Roster.Has(from) || k.dismissed.Contains(from) {
		codes = append(codes, invite.Code{})
	}
	if k.state.Hosting() {
		codes = append(codes, k.state.Roster.KnownCodes()...)
	}
	return codes
}

// signal is a verified and opened message.
type signal struct {
	from PeerID
	via  session.Transport
	code invite.Code
}

func (k *core) onSignal(from PeerID, via session.Transport, message session.Message) {
	s := signal{from: from, via: via}
	if from == k.self {
		return
	}
	if !k.open() {
		var err error
		if message, s.code, err = k.sealer.Open(message, from, k.codesFor(from)); err != nil {
			return
		}
	}
	if n, ok := parseNote(message); ok {
		k.onNote(s, n)
		return
	}
	if message.Type == session.Candidate {
		k.onCandidate(from, message.Candidate)
		return
	}
	description, err := link.ParseDescription(message)
	switch {
	case err != nil:
		k.log.Debug("description ignored", "peer", from, "err", err)
	case description.IsOffer():
		k.onOffer(s, description)
	default:
		k.onAnswer(s, description)
	}
}

func (k *core) onNote(s signal, n note) {
	switch {
	case n.Knock != 0:
		k.onKnock(s, n.Knock)
	case n.Refusal != nil:
		k.onRefusal(s, *n.Refusal)
	case k.remind(s):
	case n.Repair != nil:
		k.onRepair(s.from, *n.Repair)
	case n.Claim != nil:
		k.onClaim(s, *n.Claim)
	}
}
