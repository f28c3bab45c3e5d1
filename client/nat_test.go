package client_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

var withTURN = roomtest.Config{TURN: true}

var natNames = map[roomtest.NAT]string{
	roomtest.Open: "open", roomtest.FullCone: "full-cone", roomtest.PortRestricted: "port-restricted",
	roomtest.Symmetric: "symmetric", roomtest.UDPBlocked: "udp-blocked",
}

func behind(world *roomtest.World, nat roomtest.NAT, ice client.ICEConfig) *roomtest.Player {
	return world.Player(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{NAT: nat}, Client: client.Config{ICE: ice}})
}

// bestPath is the best that two kinds of NAT allow.
func bestPath(a, b roomtest.NAT) client.Path {
	a, b = min(a, b), max(a, b)
	if b == roomtest.UDPBlocked || b == roomtest.Symmetric && a >= roomtest.PortRestricted {
		return client.Relay
	}
	return client.Direct
}

func wantPath(t *testing.T, a, b *roomtest.Player, want client.Path) {
	t.Helper()
	for _, pair := range [][2]*roomtest.Player{{a, b}, {b, a}} {
		peer, linked := pair[0].Room.Peer(pair[1].ID())
		equal(t, "linked", linked, true)
		equal(t, "path", peer.Path, want)
	}
}

func TestEveryPairOfNATs(t *testing.T) {
	for hostNAT, hostName := range natNames {
		for joinerNAT, joinerName := range natNames {
			t.Run(fmt.Sprint(hostName, "+", joinerName), func(t *testing.T) {
				inBothKinds(t, withTURN, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
					host, joiner := behind(world, hostNAT, client.ICEConfig{}), behind(world, joinerNAT, client.ICEConfig{})
					invite := host.MustHost(config).Invite()
					t.Log(joinToEcho(t, host, joiner, invite))
					want := bestPath(hostNAT, joinerNAT)
					wantPath(t, host, joiner, want)

					equal(t, "events while idle", len(drain(host.Room, 30*time.Second)), 0)
					talk(t, host, joiner)
					wantPath(t, host, joiner, want)
					needed := 0
					if hostNAT == roomtest.UDPBlocked && joinerNAT == roomtest.UDPBlocked {
						needed = 2
					} else if want == client.Relay {
						needed = 1
					}
					equal(t, "allocations", world.Servers[0].Allocations(), needed)
				})
			})
		}
	}
}

func TestRelayOnlyJoin(t *testing.T) {
	inBothKinds(t, withTURN, func(t *testing.T, world *roomtest.World, config client.RoomConfig) {
		host, joiner := behind(world, roomtest.Open, client.ICEConfig{RelayOnly: true}), behind(world, roomtest.Open, client.ICEConfig{RelayOnly: true})
		t.Log(joinToEcho(t, host, joiner, host.MustHost(config).Invite()))
	})
}
