package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/tokendir"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

// maxRoomListBytes holds over a million members.
const maxRoomListBytes = 256 << 20

type roomCommand struct {
	List struct {
		Admin []string `arg:"" optional:"" help:"The admin address of each server to ask, if not that of --admin-listen."`
	} `cmd:"" help:"List a running server's rooms, with their members' addresses."`
	Close struct {
		Room string        `arg:"" help:"Its id, or its scope from the list."`
		TTL  time.Duration `default:"24h" help:"How long it stays closed. 0 is until ban remove." placeholder:"DURATION"`
	} `cmd:"" help:"Disconnect a room, and keep it closed."`
}

type banCommand struct {
	Add struct {
		Address string        `arg:"" help:"An IP address, or a range such as 192.0.2.0/24."`
		TTL     time.Duration `help:"How long it lasts, as 24h. Without it, until it is removed." placeholder:"DURATION"`
	} `cmd:"" help:"Disconnect an address, and keep it out."`
	List   struct{} `cmd:"" help:"List the banned addresses and the closed rooms."`
	Remove struct {
		Subject string `arg:"" help:"An address, range or room from the list."`
	} `cmd:"" help:"Let an address in again, or a room open again."`
}

// owner runs the commands that act on a server from outside it.
type owner struct {
	flags
	stateDir, admin string
	out             io.Writer
}

// run carries out a command such as "ban add". The exit status goes with the error.
func (o owner) run(ctx context.Context, command string) (int, error) {
	switch {
	case command == "health":
		return o.health(ctx)
	case o.stateDir == "":
		return exitUsage, errNoState
	case command == "room list":
		return o.listRooms(ctx)
	}
	ban, err := o.namedBan(command)
	if err != nil {
		return exitUsage, err
	}
	dir, err := tokendir.Open(o.stateDir)
	if err != nil {
		return exitFailed, err
	}
	bans := []tokendir.Ban{ban}
	switch command {
	case "ban list":
		bans, err = dir.Bans()
	case "ban remove":
		return exitFailed, dir.RemoveBan(ctx, ban)
	default:
		err = dir.AddBan(ctx, ban)
	}
	if err != nil {
		return exitFailed, err
	}
	return exitFailed, printList(o.out, o.JSON, "BANNED\tUNTIL", bans, func(ban tokendir.Ban) string {
		if ban.Expires.IsZero() {
			return ban.Subject() + "\tno end"
		}
		return ban.Subject() + "\t" + ban.Expires.Format(time.RFC3339)
	})
}

// namedBan returns the ban that a command's arguments describe.
func (o owner) namedBan(command string) (ban tokendir.Ban, err error) {
	var ttl time.Duration
	switch command {
	case "room close":
		if ban.Room, ttl = parseScope(o.Room.Close.Room), o.Room.Close.TTL; ban.Room == "" {
			err = errors.New("want a room's id, or a scope from room list")
		}
	case "ban add":
		if ban.Address, ttl = parseBanned(o.Ban.Add.Address), o.Ban.Add.TTL; !ban.Address.IsValid() {
			err = errors.New("want an IP address, or a range such as 192.0.2.0/24")
		}
	case "ban remove":
		if ban.Address, ban.Room = parseBanned(o.Ban.Remove.Subject), parseScope(o.Ban.Remove.Subject); ban == (tokendir.Ban{}) {
			err = errors.New("want an address, a range or a room from ban list")
		}
	}
	if ttl < 0 {
		err = errors.New("--ttl must not be negative")
	} else if ttl > 0 {
		ban.Expires = time.Now().Add(ttl).UTC()
	}
	return ban, err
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

// parseBanned returns the range that the server would ban, or the zero range.
func parseBanned(text string) netip.Prefix {
	given, _ := parsePrefix(text)
	banned, _ := given.Addr().Prefix(min(given.Bits(), 64))
	return banned
}

func (o owner) listRooms(ctx context.Context) (int, error) {
	admins := o.Room.List.Admin
	if len(admins) == 0 {
		admins = []string{o.admin}
	}
	token, err := tokendir.OwnerToken(o.stateDir)
	if err != nil {
		return exitFailed, err
	}
	var all []server.RoomInfo
	for _, admin := range admins {
		target, err := adminURL(admin, roomsPath)
		if err != nil {
			return exitUsage, err
		}
		var rooms []server.RoomInfo
		body, err := askAdmin(ctx, target, http.Header{"Authorization": {"Bearer " + token}})
		if err == nil {
			err = json.Unmarshal(body, &rooms)
		}
		if err != nil {
			return exitFailed, fmt.Errorf("%s: %w", target.Host, paste.PrintableError(err))
		}
		all = append(all, rooms...)
	}
	return exitFailed, printList(o.out, o.JSON, "ROOM\tMEMBERS\tADDRESSES", all, func(room server.RoomInfo) string {
		var addresses []string
		for _, member := range room.Members {
			addresses = append(addresses, strings.TrimSuffix(member.Address.String(), "/32"))
		}
		return fmt.Sprintf("%s\t%d\t%s", paste.Printable(string(room.Scope)), len(room.Members), strings.Join(addresses, " "))
	})
}

func (o owner) health(ctx context.Context) (int, error) {
	target, err := adminURL(o.admin, healthPath)
	if err != nil {
		return exitUsage, err
	}
	if _, err = askAdmin(ctx, target, http.Header{}); err == nil {
		_, err = fmt.Fprintln(o.out, "ok")
	}
	return exitFailed, err
}

// adminURL takes what --admin-listen does, or the URL in the ready line.
func adminURL(text, path string) (*url.URL, error) {
	host, port, err := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(paste.Word(text), "http://"), "/"))
	if err != nil {
		return nil, errors.New("name the server's admin address as host:port, with --admin-listen or ADMIN_LISTEN")
	}
	if net.ParseIP(cmp.Or(host, "::")).IsUnspecified() {
		host = "127.0.0.1"
	}
	return &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: path}, nil
}

// askAdmin goes through the guard, which keeps the owner token off public networks.
func askAdmin(ctx context.Context, target *url.URL, header http.Header) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := netguard.New(network.Config{}).HTTPClient(target)
	if err != nil {
		return nil, err
	}
	response, err := client.Do((&http.Request{Method: http.MethodGet, URL: target, Header: header}).WithContext(ctx))
	if errors.Is(err, network.ErrPlaintext) {
		return nil, errors.New("an admin address must be on loopback or a private network")
	} else if err != nil {
		return nil, netguard.WithoutURL(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRoomListBytes))
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %d, %.100q", response.StatusCode, strings.TrimSpace(string(body)))
	}
	return body, err
}

// printList prints a table whose cells tabs separate, or one JSON object a line.
func printList[T any](out io.Writer, asJSON bool, heading string, items []T, row func(T) string) (err error) {
	if asJSON {
		for _, item := range items {
			err = cmp.Or(err, printJSON(out, item))
		}
		return err
	}
	// Flush reports what these writes fail with.
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, heading)
	for _, item := range items {
		_, _ = fmt.Fprintln(table, row(item))
	}
	return table.Flush()
}
