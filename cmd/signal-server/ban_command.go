package main

import (
	"context"
	"net/netip"
	"time"

	"github.com/roomlink/roomlink/cmd/signal-server/internal/statedir"
	"github.com/roomlink/roomlink/internal/setting"
)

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

// run carries out the subcommand that verb names, on the directory at path.
func (c banCommand) run(ctx context.Context, verb, path string, out output) error {
	switch verb {
	case "add":
		address := parseBanned(c.Add.Address)
		if !address.IsValid() {
			return usage("want an IP address, or a range such as 192.0.2.0/24")
		}
		return addBan(ctx, path, statedir.Ban{Address: address}, c.Add.TTL, out)
	case "remove":
		return removeBan(ctx, path, c.Remove.Subject)
	default:
		return listBans(path, out)
	}
}

// addBan makes a lasting ban if ttl is zero.
func addBan(ctx context.Context, path string, ban statedir.Ban, ttl time.Duration, out output) error {
	if ttl < 0 {
		return usage("--ttl must not be negative")
	} else if ttl > 0 {
		ban.Expires = time.Now().Add(ttl).UTC()
	}
	dir, err := statedir.Open(path)
	if err != nil {
		return err
	}
	if err := dir.AddBan(ctx, ban); err != nil {
		return err
	}
	return printBans(out, ban)
}

func removeBan(ctx context.Context, path, subject string) error {
	ban := statedir.Ban{Address: parseBanned(subject), Room: parseScope(subject)}
	if ban == (statedir.Ban{}) {
		return usage("want an address, a range or a room from ban list")
	}
	dir, err := statedir.Open(path)
	if err != nil {
		return err
	}
	return dir.RemoveBan(ctx, ban)
}

func listBans(path string, out output) error {
	dir, err := statedir.Open(path)
	if err != nil {
		return err
	}
	bans, err := dir.Bans()
	if err != nil {
		return err
	}
	return printBans(out, bans...)
}

func printBans(out output, bans ...statedir.Ban) error {
	return printList(out, "BANNED\tUNTIL", bans, func(ban statedir.Ban) string {
		if ban.Expires.IsZero() {
			return ban.Subject() + "\tno end"
		}
		return ban.Subject() + "\t" + ban.Expires.Format(time.RFC3339)
	})
}

// parseBanned returns the range that the server would ban, or the zero range.
func parseBanned(text string) netip.Prefix {
	given, _ := setting.Prefix(text)
	return setting.BannedRange(given)
}
