package main

import (
	"context"
	"errors"
	"net"

	pionice "github.com/pion/ice/v4"
	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/network"
)

type settings struct {
	server    session.Server
	room      session.RoomID
	network   network.Config
	relayOnly bool
}

// peer is one end of a call. Anyone with the room's id may call, and the server
// can read the descriptions.
type peer struct {
	*webrtc.PeerConnection
	settings
	key  *identity.Key
	life context.Context
	end  context.CancelCauseFunc
}

// newPeer makes a connection that may use the server's relay, if it has one.
func newPeer(ctx context.Context, s settings) (*peer, error) {
	p := &peer{settings: s, key: identity.Generate()}
	token, err := turn.Fetch(ctx, turn.Config{Server: s.server, Key: p.key, Network: s.network})
	if err != nil && (s.relayOnly || !errors.Is(err, turn.ErrNotOffered)) {
		return nil, err
	}
	snapshot, err := ice.NewSnapshot(ice.Sources{Token: token.Servers(), RelayOnly: s.relayOnly})
	if err != nil {
		return nil, err
	}

	// network.Config governs the signaling. What pion gathers and dials is up to you.
	var engine webrtc.SettingEngine
	if s.network.Loopback {
		engine.SetIncludeLoopbackCandidate(true)
		engine.SetIPFilter(net.IP.IsLoopback)
		engine.SetICEMulticastDNSMode(pionice.MulticastDNSModeDisabled)
	}
	if p.PeerConnection, err = webrtc.NewAPI(webrtc.WithSettingEngine(engine)).NewPeerConnection(snapshot.Configuration()); err != nil {
		return nil, err
	}
	p.life, p.end = context.WithCancelCause(ctx)
	p.OnConnectionStateChange(func(state webrtc.PeerConnectionState) {
		if state == webrtc.PeerConnectionStateFailed {
			p.end(errors.New("the connection failed"))
		}
	})
	return p, nil
}

// run does the signaling until the call ends.
func (p *peer) run(hosting bool) error {
	config := dialer.Config{Key: p.key, Scope: p.room.Scope(), Servers: []session.Server{p.server}, Network: p.network, Open: true}
	if hosting {
		config.Host = p.key.ID()
	}
	signaling, err := dialer.Start(config)
	if err != nil {
		return err
	}
	defer signaling.Close()
	defer p.end(nil)
	for p.life.Err() == nil {
		select {
		case <-p.life.Done():
		case event := <-signaling.Events():
			if err := p.handle(signaling, event, hosting); err != nil {
				return err
			}
		}
	}
	if err := context.Cause(p.life); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (p *peer) handle(signaling *dialer.Dialer, event dialer.Event, hosting bool) error {
	remote, isDescription := session.ToDescription(event.Message)
	first := isDescription && p.RemoteDescription() == nil
	switch {
	case event.Kind == dialer.Failed:
		return event.Err

	case event.Kind == dialer.ServerDown && errors.Is(event.Err, dialer.ErrRoomNotFound):
		p.end(nil) // The listener has left the room. Pion's own goodbye is one packet, which may be lost.

	case event.Kind == dialer.Contact: // The caller has found a host to offer to.
		if p.LocalDescription() == nil {
			if err := p.describe(p.CreateOffer(nil)); err != nil {
				return err
			}
		}
		return signaling.SendVia(event.Via, event.Peer, session.FromDescription(*p.LocalDescription()))

	case first && hosting && remote.Type == webrtc.SDPTypeOffer:
		if err := p.SetRemoteDescription(remote); err != nil {
			return err
		}
		if err := p.describe(p.CreateAnswer(nil)); err != nil {
			return err
		}
		return signaling.Send(event.Peer, session.FromDescription(*p.LocalDescription()))

	case first && !hosting && remote.Type == webrtc.SDPTypeAnswer:
		signaling.Found(event.Via, event.Peer)
		return p.SetRemoteDescription(remote)
	}
	return nil
}

// describe sets the local description, and waits until it holds every candidate.
func (p *peer) describe(description webrtc.SessionDescription, err error) error {
	if err != nil {
		return err
	}
	gathered := webrtc.GatheringCompletePromise(p.PeerConnection)
	if err := p.SetLocalDescription(description); err != nil {
		return err
	}
	select {
	case <-gathered:
		return nil
	case <-p.life.Done():
		return context.Cause(p.life)
	}
}
