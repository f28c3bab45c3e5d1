package client

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/client/turn"
)

// relays is where a room's ICE servers come from.
type relays struct {
	// A token is fetched beside each dial, so that it is there when its server is
	// selected. No other server's token is ever used.
	keepers  map[session.Server]*turn.Keeper
	selected session.Server
	settled  bool // a race has ended before
	snapshot ice.Snapshot
}

func (k *core) startKeeper(server session.Server) {
	if k.relays.keepers == nil {
		k.relays.keepers = map[session.Server]*turn.Keeper{}
	}
	if k.relays.keepers[server] == nil {
		config := turn.Config{Server: server, Key: k.client.config.Key, Network: k.client.config.Network}
		config.Send = func(request *http.Request) (*http.Response, error) { return k.door.Send(server, request) }
		k.relays.keepers[server] = turn.Keep(config, k.poster(k.takeSnapshot))
	}
}

func (k *core) stopKeeper(server session.Server) {
	k.workers.Go(k.relays.keepers[server].Close)
	delete(k.relays.keepers, server)
}

// selectServer takes the token of server from now on. Final says that the race is over.
func (k *core) selectServer(server session.Server, final bool) {
	// A server that has restarted may no longer honour its last token.
	returned := final && k.relays.settled
	k.relays.selected, k.relays.settled = server, k.relays.settled || final
	for other, keeper := range k.relays.keepers {
		if _, err := keeper.Token(); other != server && final {
			k.stopKeeper(other)
		} else if other == server && (returned || errors.Is(err, session.ErrUnreachable)) {
			keeper.Renew()
		}
	}
	k.takeSnapshot()
}

func (k *core) token() (turn.Token, error) {
	if keeper := k.relays.keepers[k.relays.selected]; keeper != nil {
		return keeper.Token()
	}
	return turn.Token{}, errors.New("no signaling server supplies a TURN token")
}

// takeSnapshot starts a new generation of ICE servers, and hands it to every
// link that still seeks a path.
func (k *core) takeSnapshot() {
	token, _ := k.token()
	settings := k.client.config.ICE
	// Each source has been checked on its way in.
	snapshot, _ := ice.NewSnapshot(ice.Sources{Player: settings.Servers, Token: token.Servers(), Invite: k.invite.STUN, RelayOnly: settings.RelayOnly})
	if k.leaving != nil {
		return
	}
	k.relays.snapshot = snapshot
	k.publish()
	if k.joining != nil && k.joining.offer != nil {
		k.joining.offer.link.Gather(snapshot, false)
	}
	relayed := false
	for _, p := range k.peers {
		if p.link == nil {
			continue
		}
		if relayed = relayed || p.link.Stats().Relayed; !p.linked() || !p.interruptedAt.IsZero() {
			p.link.Gather(snapshot, false)
		}
	}
	if relayed || k.state.Hosting() {
		k.network.Prepare(snapshot)
	}
}

func (k *core) hasRelay() bool {
	return slices.ContainsFunc(k.relays.snapshot.Servers(), ice.Server.IsRelay)
}

// noRelay reports whether no TURN server is known, and none is to be expected.
func (k *core) noRelay() bool {
	_, err := k.token()
	return !k.hasRelay() && (len(k.servers) == 0 || k.relays.settled && errors.Is(err, turn.ErrNotOffered))
}

// tickRelayOnly fails at once what cannot work.
func (k *core) tickRelayOnly(*alarm) {
	if !k.isReady && k.client.config.ICE.RelayOnly && k.noRelay() {
		k.leave(k.noPathError(), 0)
	}
}

// noPathError adds to ErrNoPath why there was no relay, if there was none.
func (k *core) noPathError() error {
	err := k.network.RelayErr()
	if !k.hasRelay() {
		_, err = k.token()
	}
	if err == nil {
		return ErrNoPath
	}
	return fmt.Errorf("%w (%w)", ErrNoPath, err)
}
