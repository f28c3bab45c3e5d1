package credential

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"time"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// firstWaitSec covers a code that is still on its way from the host. After that
	// a guest knows what to report if its time runs out, and waits as long as it may.
	firstWaitSec  = 2
	redeemTimeout = 10 * time.Second // Beyond the wait.

	// inBrowser does not see its cookies.
	inBrowser = runtime.GOOS == "js"
)

var (
	errUnknownCode = fmt.Errorf("%w (the code is unknown here or has expired, or its host is offline)", dialer.ErrRoomNotFound)
	errNoCodes     = fmt.Errorf("%w (this server redeems no codes)", dialer.ErrRoomNotFound)
)

// dialAsGuest uses one connection throughout, so that a redemption costs one round trip.
func (d *Door) dialAsGuest(ctx context.Context, config session.DialConfig) (*session.WebSocket, error) {
	guard := netguard.New(config.Network)
	if config.PublicOnly {
		guard = guard.PublicOnly()
	}
	line, err := guard.Line(config.Server.Origin())
	if err != nil {
		return nil, err
	}
	defer line.Close()
	key := cookieKey{originOf(config.Server), config.Scope}
	config.Access = session.Access{Client: line.Client(), Dismissed: func(error) { d.keys.cookies.Remove(key) }}
	state := d.update(config.Server, func(s *originState) {
		s.token, s.private = wire.TokenID{}, s.private || d.keys.cookies.Contains(key)
	})

	if cookie, held := d.keys.cookies.Get(key); held || !state.private {
		config.Access.Cookie = cookie
		socket, err := session.Dial(ctx, config)
		switch {
		case errors.Is(err, session.ErrTokenRequired), errors.Is(err, session.ErrCookieRefused):
			d.keys.cookies.Remove(key)
			d.update(config.Server, func(s *originState) { s.private = true })
		default:
			return socket, err
		}
	}
	ticket, ok := d.config.Ticket()
	if !ok {
		return nil, session.ErrTokenRequired
	}
	if err := d.redeemTicket(ctx, line, config, ticket); err != nil {
		return nil, err
	}
	config.Access.Cookie, _ = d.keys.cookies.Get(key)
	return session.Dial(ctx, config)
}

// redeemTicket succeeds too if the server turns out to need no cookie.
func (d *Door) redeemTicket(ctx context.Context, line *netguard.Line, config session.DialConfig, ticket wire.Ticket) error {
	request := waiting(wire.RedeemRequest{Ticket: ticket}, d.update(config.Server, nil).missed)
	reply, err := d.keys.redeem(ctx, line, config.Server, url.Values{"room": {string(config.Scope)}}, request)
	if errors.Is(err, errNoCodes) {
		err = nil
	}
	d.update(config.Server, func(s *originState) {
		if s.missed = errors.Is(err, errUnknownCode); err == nil {
			close(s.redeemed)
			s.private, s.redeemed = reply.Private, make(chan struct{})
		}
	})
	return err
}

// waiting sets a request's wait. One that follows a miss says so, and costs its
// address no second failure.
func waiting(request wire.RedeemRequest, missed bool) wire.RedeemRequest {
	if request.WaitSec, request.Again = firstWaitSec, missed; missed {
		request.WaitSec = wire.MaxRedeemWaitSec
	}
	return request
}

// redeem keeps the cookie, if the server gives one.
func (k *Keyring) redeem(ctx context.Context, line *netguard.Line, server session.Server, query url.Values, request wire.RedeemRequest) (reply wire.RedeemReply, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(request.WaitSec)*time.Second+redeemTimeout)
	defer cancel()
	target := server.Origin()
	target.Path, target.RawQuery = wire.RedeemPath, query.Encode()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(wire.EncodeRedeemRequest(request)))
	if err != nil {
		return reply, err
	}
	// With no Content-Type, a browser spends no round trip on a preflight.
	includeCookies(post)
	response, err := line.Client().Do(post)
	if err != nil {
		return reply, session.Access{}.RequestError(nil, err)
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK, http.StatusNotFound, http.StatusMethodNotAllowed:
	default:
		return reply, session.Access{}.RequestError(response, nil)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, wire.MaxRedeemReplyBytes+1))
	switch {
	case err != nil:
		return reply, session.Access{}.RequestError(nil, err)
	case wire.ParseRefusal(body) == wire.CodeUnknownCode:
		return reply, errUnknownCode
	}
	if reply, err = wire.ParseRedeemReply(body); err != nil {
		return reply, errNoCodes
	}
	if reply.Private {
		k.cookies.Add(cookieKey{originOf(server), reply.Scope}, guestCookie(response))
	}
	return reply, nil
}

func guestCookie(response *http.Response) string {
	for _, cookie := range response.Cookies() {
		if strings.HasPrefix(cookie.Name, wire.CookiePrefix) {
			return cookie.Name + "=" + cookie.Value
		}
	}
	return ""
}

// includeCookies has a browser keep and send cookies for another origin than the page's.
func includeCookies(request *http.Request) {
	if inBrowser {
		request.Header.Set("js.fetch:credentials", "include")
	}
}
