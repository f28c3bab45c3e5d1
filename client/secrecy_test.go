package client_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/roomtest"
	"github.com/roomlink/roomlink/server"
)

// Cookies and TURN credentials never reach a game, so they are found by their
// shapes: a cookie's name or long base64, and the base64 of a SHA-1.
var hiddenShapes = regexp.MustCompile(`roomlink-[0-9a-f]{16}|[\w-]{120,}|[A-Za-z0-9+/]{27}=`)

func TestNoSecretInAnyLogOrError(t *testing.T) {
	config, log := audited(roomtest.Config{Managed: true, TURN: true})
	var secrets []string
	inWorld(t, config, func(t *testing.T, world *roomtest.World) {
		s := world.Servers[0]
		var rooms []*client.Room
		note := func(room *client.Room, err error) *client.Room {
			_, _ = fmt.Fprintf(log, "%v %+v %#v\n", err, err, err)
			if room != nil {
				rooms = append(rooms, room)
			}
			return room
		}
		player := func(tokens map[string]string) *roomtest.Player {
			secrets = append(secrets, tokens[s.URL])
			return playerWith(world, client.Config{
				Tokens: tokens, Logger: log.logger(), ICE: client.ICEConfig{RelayOnly: true},
				RenewToken: func(context.Context, string, error) (string, error) {
					return tokens[s.URL] + " misquoted", nil
				},
			})
		}
		hostWith := func(tokens map[string]string) *client.Room {
			return note(player(tokens).Host(t.Context(), client.RoomConfig{}))
		}
		join := func(text string) *client.Room { return note(player(nil).Join(t.Context(), text)) }

		revoked, suspended := s.IssueToken(), s.IssueToken()
		room, other := hostWith(revoked), hostWith(suspended)
		code, err := room.MintCode(client.CodeConfig{Short: true, Lifetime: time.Minute})
		must(t, err)
		for _, text := range []string{room.Invite(), code.Invite, other.Invite()} {
			parsed, err := invite.Parse(text)
			must(t, err)
			ticket := parsed.Code.Ticket(parsed.Room.Scope())
			secrets = append(secrets, text, hex.EncodeToString(ticket[:]), hex.EncodeToString(parsed.Code.Secret[:]))
			equal(t, "joined", join(text) != nil, true)
		}
		equal(t, "joined", join(code.Short) != nil, true)
		wrong := code.Short[:3] + "0000" + code.Short[7:]
		secrets = append(secrets, code.Short[3:], strings.ReplaceAll(code.Short, "-", ""), wrong[3:])
		guesser := player(nil)
		for range 6 {
			note(guesser.Join(t.Context(), wrong))
		}
		join(code.Invite[:len(code.Invite)-1])
		join(revoked[s.URL])
		hostWith(nil)
		hostWith(map[string]string{s.URL: "an-unknown-token"})
		s.SetStoreDown(true)
		join(room.Invite())
		s.SetStoreDown(false)
		s.Stop()
		join(code.Short)
		note(playerWith(world, client.Config{Servers: []string{s.URL + "?token=" + revoked[s.URL]}}).Host(t.Context(), client.RoomConfig{}))
		s.Start()
		time.Sleep(time.Minute)
		join(code.Invite)
		s.SetTokenState(revoked, server.TokenRevoked)
		s.SetTokenState(suspended, server.TokenSuspended)
		time.Sleep(time.Minute)
		hostWith(revoked)
		hostWith(suspended)
		for _, room := range rooms {
			for _, event := range drain(room, time.Second) {
				note(nil, event.Err)
			}
		}
	})
	text := log.String()
	for _, flow := range []string{
		"outcome=granted", "outcome=unknown-code", "outcome=too-many-failures", "credential-required", "token-invalid", "token-revoked",
		"token-suspended", "store-unavailable", "renewing it failed", client.ErrLeaseEnded.Error(), client.ErrServerUnreachable.Error(),
	} {
		if !strings.Contains(text, flow) {
			t.Errorf("the log shows no sign of %q", flow)
		}
	}
	lower := strings.ToLower(text)
	for i, secret := range secrets {
		if secret != "" && strings.Contains(lower, strings.ToLower(secret)) {
			t.Errorf("secret %d, %s, is in the log", i, secret)
		}
	}
	if found := hiddenShapes.FindString(text); found != "" {
		t.Errorf("%s is in the log", found)
	}
}
