package client

import (
	"errors"
	"slices"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
)

// startDialer begins signaling. Host is as in dialer.Config.
func (k *core) startDialer(host PeerID, opening func() *session.Message) (err error) {
	config := k.client.config
	if config.Gossip != nil {
		k.gossipAddrs = config.Gossip.Addrs()
	}
	k.dialer, err = dialer.Start(dialer.Config{
		Key: config.Key, Scope: k.room.scope, Host: host, Returning: k.joining != nil && host == k.self, Open: k.open(), Servers: k.servers,
		Gossip: config.Gossip, Bootstrap: k.invite.Bootstrap, Network: config.Network, Opening: opening, Dial: k.door.Dial,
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
		if p.arriving() && slices.Contains(before, p.id) != slices.Contains(roster, p.id) {
			if p.withdrawn = slices.Contains(before, p.id); p.withdrawn && p.held != nil {
				k.lose(p, Closed, nil) // The game need not go on thinking about it.
			}
		}
	}
	for _, id := range roster {
		if p := k.peers[id]; p != nil && p.link != nil && p.unsent && !slices.Contains(before, id) {
			k.sendDescription(p, nil)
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

// origin is where a verified and opened message came from, and how to reply to it.
type origin struct {
	from PeerID
	via  session.Transport
	code invite.Code
}

func (k *core) onSignal(from PeerID, via session.Transport, message session.Message) {
	s := origin{from: from, via: via}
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
