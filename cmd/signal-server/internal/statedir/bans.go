package statedir

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/server"
)

const maxBans = 10000

// Ban keeps out an address range, or keeps a room closed.
type Ban struct {
	Address netip.Prefix `json:"address,omitzero"`
	Room    server.Scope `json:"room,omitzero"`
	// Expires is zero for a lasting ban.
	Expires time.Time `json:"expires,omitzero"`
}

// Subject returns what is banned.
func (b Ban) Subject() string {
	if b.Room != "" {
		return string(b.Room)
	}
	return b.Address.String()
}

type bansJSON struct {
	Version int   `json:"version"`
	Bans    []Ban `json:"bans"`
}

// Bans returns the bans that are in force, oldest first.
func (d *Dir) Bans() ([]Ban, error) {
	bans, err := d.bans.read(filepath.Join(d.path, BansFile), "bans", parseBans)
	return slices.DeleteFunc(slices.Clone(bans), func(b Ban) bool { return !b.Expires.IsZero() && !time.Now().Before(b.Expires) }), err
}

func parseBans(data []byte) ([]Ban, error) {
	var file bansJSON
	if json.Unmarshal(data, &file, json.RejectUnknownMembers(true)) != nil || file.Version != version || file.Bans == nil {
		return nil, fmt.Errorf("it is no list of bans in version %d", version)
	}
	for i, ban := range file.Bans {
		addressAlone, roomAlone := ban.Address.IsValid() && ban.Room == "", !ban.Address.IsValid() && ban.Room.Valid()
		if !addressAlone && !roomAlone {
			return nil, fmt.Errorf("entry %d needs either an address or a room", i+1)
		}
	}
	return file.Bans, nil
}

func (d *Dir) saveBans(bans []Ban) error { return replaceJSON(d, BansFile, bansJSON{version, bans}) }

// AddBan replaces any ban on the same subject.
func (d *Dir) AddBan(ctx context.Context, ban Ban) error {
	return d.changeBan(ctx, ban, func(others []Ban, _ bool) error {
		if len(others) >= maxBans {
			return fmt.Errorf("there are %d bans, which is the limit: remove some, or ban whole ranges", maxBans)
		}
		return d.saveBans(append(others, ban))
	})
}

// RemoveBan lifts the ban on the same subject.
func (d *Dir) RemoveBan(ctx context.Context, ban Ban) error {
	return d.changeBan(ctx, ban, func(others []Ban, found bool) error {
		if !found {
			return errors.New("there is no ban on exactly " + ban.Subject() + ": see ban list")
		}
		return d.saveBans(others)
	})
}

func (d *Dir) changeBan(ctx context.Context, ban Ban, save func(others []Ban, found bool) error) error {
	return d.locked(ctx, func() error {
		bans, err := d.Bans()
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(bans, func(b Ban) bool { return b.Subject() == ban.Subject() })
		return save(others, len(others) < len(bans))
	})
}
