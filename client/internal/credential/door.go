package credential

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// renewInterval keeps a room that reconnects from pestering the application.
const renewInterval = time.Minute

var errLeasedElsewhere = errors.New("not tried: the room is leased from another server")

// DoorConfig describes one player's part in one room.
type DoorConfig struct {
	// Room is whose cookies are used. For a match it is the room that proposed it.
	Room session.Scope
	// Private are the servers that the invite calls so.
	Private []session.Server
	// Ticket returns what to redeem, if this player may be a guest now. Changed
	// says that Tick has work, and must not block. Both are called from any goroutine.
	Ticket  func() (wire.Ticket, bool)
	Changed func()
	Network network.Config
	Log     *slog.Logger
}

// Door presents a player's credentials to the servers of one room. It is safe
// for concurrent use, and has no goroutine of its own.
type Door struct {
	keys   *Keyring
	config DoorConfig

	mu        sync.Mutex
	origins   map[string]*originState
	renewedAt time.Time
	hosting
}

// originState is what a door has learned of one of the room's servers.
type originState struct {
	private bool
	// missed says that the latest redemption found no such code.
	missed bool
	// token is that of the latest connection, and zero for a guest's.
	token wire.TokenID
	// redeemed is closed, and replaced, when a redemption succeeds.
	redeemed chan struct{}
}

// Door returns the door for a room.
func (k *Keyring) Door(config DoorConfig) *Door {
	d := &Door{keys: k, config: config, origins: map[string]*originState{}}
	for _, server := range config.Private {
		d.update(server, func(s *originState) { s.private = true })
	}
	return d
}

// update changes a server's state, if change is not nil, and returns a copy.
func (d *Door) update(server session.Server, change func(*originState)) originState {
	d.mu.Lock()
	defer d.mu.Unlock()
	origin := originOf(server)
	if d.origins[origin] == nil {
		d.origins[origin] = &originState{redeemed: make(chan struct{})}
	}
	if change != nil {
		change(d.origins[origin])
	}
	return *d.origins[origin]
}

// Private reports whether guests should redeem their ticket before they dial server.
func (d *Door) Private(server session.Server) bool {
	return d.keys.accounts[originOf(server)] != nil || d.update(server, nil).private
}

// Dial is session.Dial with the right credential. Only a chosen server, as
// against one that an announcement named, is given a token.
func (d *Door) Dial(ctx context.Context, config session.DialConfig, chosen bool) (*session.WebSocket, error) {
	origin := originOf(config.Server)
	// No other server could keep the room alive, so its host waits for that one.
	if leased := d.leasedFrom(); leased != "" && leased != origin {
		return nil, errLeasedElsewhere
	}
	account := d.keys.accounts[origin]
	if account == nil || !chosen {
		return d.dialAsGuest(ctx, config)
	}
	socket, err := d.dialAsHolder(ctx, config, account)
	if !errors.Is(err, session.ErrTokenRefused) || !d.mayRenew() {
		return socket, err
	}
	if failure := account.replace(ctx, d.keys.renew); failure != nil {
		return nil, fmt.Errorf("%w, and renewing it failed: %w", err, failure)
	}
	return d.dialAsHolder(ctx, config, account)
}

func (d *Door) dialAsHolder(ctx context.Context, config session.DialConfig, account *account) (*session.WebSocket, error) {
	token, err := account.current(time.Now())
	if err != nil {
		d.config.Changed() // Another room may have heard the bad news.
		return nil, err
	}
	self := holder{originOf(config.Server), wire.HashToken(token)}
	config.Access = session.Access{
		Token:        token,
		Acknowledged: func(ack session.HeartbeatAck) { d.acknowledged(self, ack) },
		Dismissed:    func(cause error) { d.record(account, token, cause) },
	}
	socket, err := session.Dial(ctx, config)
	if d.record(account, token, err); err == nil {
		d.update(config.Server, func(s *originState) { s.token = self.token })
	}
	return socket, err
}

func (d *Door) record(account *account, token string, outcome error) {
	if account.record(token, outcome, time.Now()) {
		d.config.Log.Warn("token is not accepted", "server", account.name, "err", outcome)
	}
	if errors.Is(outcome, session.ErrTokenRefused) || errors.Is(outcome, session.ErrTokenSuspended) {
		d.config.Changed()
	}
}

// mayRenew is false for a leased room, which no other token could save.
func (d *Door) mayRenew() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.keys.renew == nil || d.lease.own != (holder{}) || time.Since(d.renewedAt) < renewInterval {
		return false
	}
	d.renewedAt = time.Now()
	return true
}
