package client_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

var mayPlay = client.Permissions{client.Play: client.Allow}

func mint(t *testing.T, host *roomtest.Player, config client.CodeConfig) client.Code {
	t.Helper()
	code, err := host.Room.MintCode(config)
	must(t, err)
	return code
}

func guestOf(t *testing.T, world *roomtest.World, host *roomtest.Player, code client.Code) *roomtest.Player {
	t.Helper()
	guest := newPlayer(world)
	admit(t, host, guest, code.Invite)
	return guest
}

func refused(t *testing.T, player *roomtest.Player, invite string, want error) {
	t.Helper()
	_, err := player.Join(t.Context(), invite)
	wantError(t, err, want)
}

func TestEveryCeilingPolicyAndAnswer(t *testing.T) {
	words := map[string]client.Permissions{"unset": nil, "allow": mayPlay, "ask": {client.Play: client.Ask}, "deny": {client.Play: client.Deny}}
	answers := map[string]func(context.Context, string, client.Member, client.Capability) bool{
		"yes": func(context.Context, string, client.Member, client.Capability) bool { return true },
		"no":  func(context.Context, string, client.Member, client.Capability) bool { return false },
		"late": func(context.Context, string, client.Member, client.Capability) bool {
			time.Sleep(31 * time.Second)
			return true
		},
		"nobody": nil,
	}
	for ceiling := range words {
		for policy := range words {
			for answer := range answers {
				outright := ceiling == "allow" && (policy == "allow" || policy == "unset")
				want := outright || ceiling != "deny" && policy != "deny" && answer == "yes"
				t.Run(fmt.Sprintf("ceiling=%s,policy=%s,answer=%s", ceiling, policy, answer), func(t *testing.T) {
					inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
						host := playerWith(world, client.Config{Ask: answers[answer]})
						host.MustHost(client.RoomConfig{Policy: words[policy]})
						guest := guestOf(t, world, host, mint(t, host, client.CodeConfig{Ceilings: words[ceiling]}))
						sends := func() bool { return guest.Room.Broadcast(client.Reliable, nil) == nil }
						equal(t, "sends without asking", sends(), outright)
						within(t, 30*time.Second+2*rtt, func() {
							equal(t, "the guest's request", guest.Room.Permit(t.Context(), guest.ID(), client.Play) == nil, want)
						})
						equal(t, "sends", sends(), want)
						equal(t, "the host's check", host.Room.Permit(t.Context(), guest.ID(), client.Play) == nil, want)
						must(t, guest.Room.SendRegardless(host.ID(), []byte("regardless")))
						heard := slices.ContainsFunc(drain(host.Room, time.Second), func(e client.Event) bool { return string(e.Data) == "regardless" })
						equal(t, "the host's game hears it", heard, want)
					})
				})
			}
		}
	}
}

func TestCapabilitiesCoverTheirChannelsAndFollowThePolicy(t *testing.T) {
	config := client.Config{
		Channels: []client.ChannelConfig{{Label: "chat"}, {Label: "emotes", Capability: "chat"}},
		Ask: func(_ context.Context, _ string, _ client.Member, capability client.Capability) bool {
			return capability == "chat"
		},
	}
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host, guest := playerWith(world, config), playerWith(world, config)
		host.MustHost(client.RoomConfig{})
		admit(t, host, guest, mint(t, host, client.CodeConfig{}).Invite)
		must(t, guest.Room.Permit(t.Context(), guest.ID(), "chat"))
		equal(t, "channels opened", count(drain(guest.Room, time.Second), client.ChannelOpened), 2)
		must(t, guest.Room.Broadcast("emotes", nil))
		equal(t, "channel", host.Await(client.Message).Channel, "emotes")
		wantError(t, guest.Room.Broadcast(client.Unreliable, nil), client.ErrNotPermitted)

		must(t, host.Room.SetPolicy(client.Permissions{"chat": client.Deny}))
		must(t, guest.Room.Broadcast("chat", []byte("before it knows")))
		equal(t, "channel closed", guest.Await(client.ChannelClosed).Channel, "chat")
		wantError(t, guest.Room.Broadcast("chat", nil), client.ErrNotPermitted)
		equal(t, "events at the host", len(drain(host.Room, time.Second)), 0)
		equal(t, "discarded", host.Room.Peers()[0].DroppedReceives, 1)
	})
}

func TestGuestLinksToTheHostAloneAndNeverHosts(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host, member := newPlayer(world), newPlayer(world)
		invite := host.MustHost(client.RoomConfig{}).Invite()
		code := mint(t, host, client.CodeConfig{Ceilings: mayPlay})
		mint(t, host, client.CodeConfig{})
		guest := guestOf(t, world, host, code)
		admit(t, host, member, invite)
		equal(t, "the member's events", len(drain(member.Room, time.Minute)), 0)
		agree(t, host, host, guest, member)
		equal(t, "the guest's invite", guest.Room.Invite(), code.Invite)
		equal(t, "secrets that the guest knows", guest.Room.KnownCodes(), 1)

		must(t, host.Room.Leave(t.Context()))
		equal(t, "successor", guest.Await(client.HostChanged).Peer, member.ID())
		talk(t, guest, member)
		equal(t, "secrets that the guest knows", guest.Room.KnownCodes(), 1)
		guestOf(t, world, member, code)
		equal(t, "a newcomer on the old code is a guest", member.Room.Members()[2].Guest, true)
		must(t, member.Room.Leave(t.Context()))
		wantError(t, guest.Await(client.RoomClosed).Err, client.ErrHostLeft)
	})
}

func TestGuestMaySendOnlyItsOwnControlFrames(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		host := players[0]
		for _, raw := range [][]byte{client.RemovedFrame, client.ForwardingFrame(players[1].ID())} {
			guest := guestOf(t, world, host, mint(t, host, client.CodeConfig{Ceilings: mayPlay}))
			guest.Room.SendControl(host.ID(), raw)
			equal(t, "why", fmt.Sprint(host.Await(client.PeerLeft).Err), "a guest may not send this control frame")
		}
		talk(t, host, players[1])
	})
}

func TestSpectatorReceivesAndTakesNoSeat(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := playerWith(world, client.Config{Ask: func(context.Context, string, client.Member, client.Capability) bool { return true }})
		invite := host.MustHost(client.RoomConfig{MaxPlayers: 2}).Invite()
		code := mint(t, host, client.CodeConfig{Spectator: true})
		first := guestOf(t, world, host, code)
		admit(t, host, newPlayer(world), invite)
		second := guestOf(t, world, host, code)
		refused(t, newPlayer(world), mint(t, host, client.CodeConfig{}).Invite, client.ErrRoomFull)
		must(t, host.Room.Broadcast(client.Reliable, []byte("state")))
		for _, spectator := range []*roomtest.Player{first, second} {
			equal(t, "seat", spectator.Room.Seat(), client.NoSeat)
			equal(t, "message", string(spectator.Await(client.Message).Data), "state")
			wantError(t, spectator.Room.Permit(t.Context(), spectator.ID(), client.Play), client.ErrNotPermitted)
		}
	})
}

func TestCodeExpires(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		// The expiry outlives its host, on a successor whose clock is wrong.
		first := newPlayer(world)
		host := world.Player(roomtest.PlayerConfig{MachineConfig: roomtest.MachineConfig{ClockSkew: time.Hour}})
		world.Gather(client.RoomConfig{}, first, host)
		code := mint(t, first, client.CodeConfig{Lifetime: time.Minute, Ceilings: mayPlay})
		must(t, first.Room.Leave(t.Context()))
		host.Await(client.HostChanged)
		guest := guestOf(t, world, host, code)
		must(t, guest.Room.Leave(t.Context()))
		admit(t, host, guest, code.Invite)

		closed := guest.Await(client.RoomClosed)
		wantError(t, closed.Err, client.ErrCodeExpired)
		equal(t, "when", closed.At.Sub(code.Expires).Round(time.Second), 0)
		must(t, guest.Room.Close())
		refused(t, guest, code.Invite, client.ErrCodeExpired)
		equal(t, "codes", len(host.Room.Codes()), 0)
	})
}

func TestRevokeDisconnectAndRemoveTouchNobodyElse(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := newPlayer(world)
		invite := host.MustHost(client.RoomConfig{}).Invite()
		revoked, shared := mint(t, host, client.CodeConfig{}), mint(t, host, client.CodeConfig{Ceilings: mayPlay})
		a, b, bystander := guestOf(t, world, host, revoked), guestOf(t, world, host, shared), guestOf(t, world, host, shared)
		ends := func(guest *roomtest.Player, want error) {
			t.Helper()
			wantError(t, guest.Await(client.RoomClosed).Err, want)
			must(t, guest.Room.Close())
		}
		must(t, host.Room.RevokeCode(revoked.ID))
		ends(a, client.ErrInviteReplaced)
		refused(t, a, revoked.Invite, client.ErrInviteReplaced)
		wantError(t, host.Room.RevokeCode(revoked.ID), client.ErrNoCode)

		must(t, host.Room.Disconnect(b.ID()))
		ends(b, client.ErrDisconnected)
		admit(t, host, b, shared.Invite)

		must(t, host.Room.Remove(b.ID()))
		ends(b, client.ErrRemoved)
		refused(t, newPlayer(world), shared.Invite, client.ErrInviteReplaced)
		equal(t, "the room's own invite", host.Room.Invite(), invite)
		equal(t, "the bystander's code", bystander.Room.Invite(), host.Room.Codes()[0].Invite)
		talk(t, host, bystander)
	})
}

func TestAGuestCannotComeBackAsAMemberOnAReplacedCode(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		code := mint(t, players[0], client.CodeConfig{})
		guest := guestOf(t, world, players[0], code)
		must(t, players[0].Room.Remove(players[1].ID()))
		guest.SetOffline(true)
		refused(t, playerWith(world, client.Config{Key: guest.Key}), code.Invite, client.ErrInviteReplaced)
	})
}

func TestMemberCode(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{})
		code := mint(t, players[0], client.CodeConfig{Member: true})
		member := guestOf(t, world, players[0], code)
		must(t, players[0].Room.RevokeCode(code.ID))
		equal(t, "links to", member.Await(client.PeerJoined).Peer, players[1].ID())
		must(t, member.Room.Permit(t.Context(), member.ID(), "anything"))
		_, err := member.Room.MintCode(client.CodeConfig{})
		wantError(t, err, client.ErrNotHost)
	})
}

func TestBadCodes(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		_, err := newPlayer(world).MustHost(client.RoomConfig{Open: true}).MintCode(client.CodeConfig{})
		wantError(t, err, client.ErrInvalidConfig)
		host := world.Room(1, client.RoomConfig{})[0]
		for _, config := range []client.CodeConfig{
			{Lifetime: -1}, {Member: true, Spectator: true}, {Ceilings: client.Permissions{"": client.Allow}}, {Ceilings: client.Permissions{"x": 9}},
		} {
			_, err := host.Room.MintCode(config)
			wantError(t, err, client.ErrInvalidConfig)
		}
		for range 63 {
			mint(t, host, client.CodeConfig{})
		}
		_, err = host.Room.MintCode(client.CodeConfig{})
		wantError(t, err, client.ErrInvalidConfig)
		guestOf(t, world, host, host.Room.Codes()[62])
	})
}

func TestUnansweredQuestionYieldsToALaterPolicy(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := playerWith(world, client.Config{Ask: func(ctx context.Context, _ string, _ client.Member, _ client.Capability) bool {
			<-ctx.Done()
			return false
		}})
		host.MustHost(client.RoomConfig{Policy: client.Permissions{client.Play: client.Ask}})
		guest := guestOf(t, world, host, mint(t, host, client.CodeConfig{Ceilings: mayPlay}))
		time.AfterFunc(time.Second, func() { _ = host.Room.SetPolicy(nil) })
		must(t, guest.Room.Permit(t.Context(), guest.ID(), client.Play))
		talk(t, guest, host)
	})
}

func TestRemovingAGuestWhoHasLeftReplacesOnlyItsCode(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		host := world.Room(1, client.RoomConfig{})[0]
		invite, code := host.Room.Invite(), mint(t, host, client.CodeConfig{})
		guest := guestOf(t, world, host, code)
		wantError(t, guest.Room.SetMetadata([]byte("heckling")), client.ErrNotPermitted)
		must(t, guest.Room.Close())
		host.Await(client.PeerLeft)
		must(t, host.Room.Remove(guest.ID()))
		equal(t, "the room's own invite", host.Room.Invite(), invite)
		refused(t, newPlayer(world), code.Invite, client.ErrInviteReplaced)
	})
}

func TestFollowingAgainCostsNoRosters(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		players := world.Room(2, client.RoomConfig{Metadata: make([]byte, 1000)})
		world.SetConditions(roomtest.Config{RTT: rtt, Bandwidth: 200_000})
		for range 200 {
			players[1].Room.SendControl(players[0].ID(), client.FollowFrame)
			time.Sleep(20 * time.Millisecond)
		}
		within(t, 2*rtt, func() { talk(t, players[0], players[1]) })
	})
}

func TestTheGameIsToldWhichRoomAndCodeAGuestCameBy(t *testing.T) {
	inWorld(t, roomtest.Config{}, func(t *testing.T, world *roomtest.World) {
		var room *client.Room
		var trusted client.Code
		isTrusted := func(roomID string, guest client.Member) bool {
			return roomID == room.ID() && guest.Guest && guest.Code == trusted.ID
		}
		host := playerWith(world, client.Config{
			Approve: func(_ context.Context, roomID string, joiner client.Member) bool {
				return joiner.Code == 0 || isTrusted(roomID, joiner)
			},
			Ask: func(_ context.Context, roomID string, guest client.Member, _ client.Capability) bool {
				return isTrusted(roomID, guest)
			},
		})
		room = host.MustHost(client.RoomConfig{})
		trusted = mint(t, host, client.CodeConfig{})
		_, err := newPlayer(world).Join(t.Context(), mint(t, host, client.CodeConfig{}).Invite)
		wantError(t, err, client.ErrDeclined)

		guest := newPlayer(world).MustJoin(trusted.Invite)
		self, _ := guest.Member(guest.Self())
		equal(t, "the guest knows its code", isTrusted(guest.ID(), self), true)
		must(t, guest.Permit(t.Context(), guest.Self(), client.Play))
		newPlayer(world).MustJoin(room.Invite())
	})
}
