package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/statedir"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server"
)

type roomCommand struct {
	List struct {
		Admin []string `arg:"" optional:"" help:"The admin address of each server to ask, if not that of --admin-listen."`
	} `cmd:"" help:"List a running server's rooms, with their members' addresses."`
	Close struct {
		Room string        `arg:"" help:"Its id, or its scope from the list."`
		TTL  time.Duration `default:"24h" help:"How long it stays closed. 0 is until ban remove." placeholder:"DURATION"`
	} `cmd:"" help:"Disconnect a room, and keep it closed."`
}

// run carries out the subcommand that verb names, for the server with this
// directory and admin address.
func (c roomCommand) run(ctx context.Context, verb, path, admin string, out output) error {
	if verb == "close" {
		scope := parseScope(c.Close.Room)
		if scope == "" {
			return usage("want a room's id, or a scope from room list")
		}
		return addBan(ctx, path, statedir.Ban{Room: scope}, c.Close.TTL, out)
	}
	if len(c.List.Admin) == 0 {
		return listRooms(ctx, path, []string{admin}, out)
	}
	return listRooms(ctx, path, c.List.Admin, out)
}

func listRooms(ctx context.Context, path string, admins []string, out output) error {
	token, err := statedir.OwnerToken(path)
	if err != nil {
		return err
	}
	var all []server.RoomInfo
	for _, admin := range admins {
		target, err := adminURL(admin, roomsPath)
		if err != nil {
			return err
		}
		var rooms []server.RoomInfo
		body, err := askAdmin(ctx, target, http.Header{"Authorization": {"Bearer " + token}})
		if err == nil {
			err = json.Unmarshal(body, &rooms)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target.Host, paste.PrintableError(err))
		}
		all = append(all, rooms...)
	}
	return printList(out, "ROOM\tMEMBERS\tADDRESSES", all, func(room server.RoomInfo) string {
		var addresses []string
		for _, member := range room.Members {
			addresses = append(addresses, strings.TrimSuffix(member.Address.String(), "/32"))
		}
		return fmt.Sprintf("%s\t%d\t%s", paste.Printable(string(room.Scope)), len(room.Members), strings.Join(addresses, " "))
	})
}

// parseScope returns an empty scope for anything but a scope or its id.
func parseScope(text string) server.Scope {
	for _, kind := range []string{"", "room:", "match:"} {
		if scope := wire.Scope(kind + paste.Word(text)); scope.Valid() {
			return scope
		}
	}
	return ""
}
