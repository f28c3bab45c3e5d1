package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/client/turn"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

const (
	// renewWithin is a week, by when an automatic renewal should have happened.
	renewWithin     = 7 * 24 * time.Hour
	rateLimitAdvice = "Wait a minute. If the server is behind a proxy, its operator should set TRUST_PROXY."
	privateAdvice   = "Checking a private server takes a valid host token. Its guests need none to play."
)

// checkServer also returns the servers of the token, if there is one.
func (e exam) checkServer(ctx context.Context, server session.Server) ([]Check, []ice.Server) {
	about := func(name Name) Check { return Check{Subject: server.String(), Name: name} }
	checks, reached := e.checkOrigin(ctx, server, about)
	if !reached {
		for _, name := range []Name{Reachable, TLS, Clock, Registration, Token}[len(checks):] {
			checks = append(checks, about(name).unknown("not tried"))
		}
		return checks, nil
	}
	checks = append(checks, e.checkRegistration(ctx, server, about(Registration)))
	check, token := e.checkToken(ctx, server, about(Token))
	return append(checks, check), token.Servers()
}

// checkOrigin judges Reachable, TLS and Clock by one request, whatever its
// status. It stops at the first of them that fails.
func (e exam) checkOrigin(ctx context.Context, server session.Server, about func(Name) Check) (checks []Check, reached bool) {
	ctx, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{TLSHandshakeStart: func() { connected.Store(true) }})
	began := time.Now()
	response, err := e.preflight(ctx, server)
	switch {
	case errors.Is(err, network.ErrPlaintext):
		return []Check{about(Reachable).failed(err, "Put a TLS proxy in front of the server, and give its wss:// URL.")}, false
	case errors.Is(err, network.ErrForbidden):
		return []Check{about(Reachable).failed(err, "Give a URL whose name leads to the server's real address.")}, false
	case err != nil && connected.Load():
		return []Check{
			about(Reachable).passed("it accepts connections"),
			about(TLS).failed(err, "The server needs a current, trusted certificate for this name. If it has no TLS, use ws://."),
		}, false
	case err != nil:
		return []Check{about(Reachable).failed(err, "Check the name and port, that the server is running, and its firewall.")}, false
	}
	_ = response.Body.Close()
	now := e.guard.Stack().Now()
	return []Check{
		about(Reachable).passed(fmt.Sprintf("answered in %v", time.Since(began).Round(time.Millisecond))),
		checkCertificate(about(TLS), response.TLS, now),
		checkClock(about(Clock), response.Header.Get("Date"), now),
	}, true
}

// preflight makes a request that counts against no rate limit of our server's.
func (e exam) preflight(ctx context.Context, server session.Server) (*http.Response, error) {
	target := server.Origin().JoinPath(wire.TURNRoom)
	web, err := e.guard.HTTPClient(target)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodOptions, target.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := web.Do(request)
	return response, netguard.WithoutURL(err)
}

func checkCertificate(check Check, state *tls.ConnectionState, now time.Time) Check {
	if state == nil {
		return check.unknown("not in use")
	}
	expires := state.PeerCertificates[0].NotAfter
	detail := fmt.Sprintf("%s, with a certificate until %s", tls.VersionName(state.Version), expires.Format(time.DateOnly))
	if expires.Sub(now) < renewWithin {
		return check.warned(detail, "Renew the server's certificate.")
	}
	return check.passed(detail)
}

func checkClock(check Check, date string, now time.Time) Check {
	theirs, err := http.ParseTime(date)
	if err != nil {
		return check.unknown("the server sends no date")
	}
	ahead := now.Sub(theirs).Truncate(time.Second) // The date has whole seconds.
	detail := fmt.Sprintf("this machine is %v ahead", ahead)
	if ahead < 0 {
		detail = fmt.Sprintf("this machine is %v behind", -ahead)
	}
	if check = check.measured(ahead); ahead.Abs() > wire.Freshness/2 {
		return check.warned(detail, "Turn on automatic time on whichever machine is wrong. Gossip needs clocks within 30 s.")
	}
	return check.passed(detail)
}

func (e exam) checkRegistration(ctx context.Context, server session.Server, check Check) Check {
	ctx, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	socket, err := e.door.Dial(ctx, session.DialConfig{Server: server, Scope: session.NewRoomID().Scope(), Key: e.config.Key, Network: e.config.Network}, true)
	switch {
	case aboutCredential(err):
		return check.failed(err, privateAdvice)
	case errors.Is(err, session.ErrRateLimited):
		return check.failed(err, rateLimitAdvice)
	case errors.Is(err, session.ErrClock):
		return check.failed(err, "Turn on automatic time on both machines.")
	case err != nil:
		return check.failed(err, "Check that this is a signaling server, and that its proxy forwards WebSocket upgrades on /ws.")
	}
	_ = socket.Close()
	return check.passed("registered in an empty room")
}

func aboutCredential(err error) bool {
	return errors.Is(err, session.ErrTokenRequired) || errors.Is(err, session.ErrTokenRefused) || errors.Is(err, session.ErrTokenSuspended)
}

func (e exam) checkToken(ctx context.Context, server session.Server, check Check) (Check, turn.Token) {
	ctx, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	send := func(request *http.Request) (*http.Response, error) { return e.door.Send(server, request) }
	token, err := turn.Fetch(ctx, turn.Config{Server: server, Key: e.config.Key, Network: e.config.Network, Send: send})
	switch {
	case aboutCredential(err):
		return check.unknown("not given without a valid host token"), token
	case errors.Is(err, turn.ErrNotOffered):
		return check.warned(err.Error(), "Some players will not connect without one. Run the server with --turn-listen, and have its proxy forward /turn-token."), token
	case errors.Is(err, session.ErrRateLimited):
		return check.failed(err, rateLimitAdvice), token
	case err != nil:
		return check.failed(err, "Check that the server's proxy forwards /turn-token unchanged, and the server's TURN_URLS."), token
	}
	return check.passed(fmt.Sprintf("valid for %v", time.Until(token.Expires()).Round(time.Minute))), token
}
