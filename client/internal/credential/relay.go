package credential

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/wire"
)

const maxRefusalBytes = 1024

// Send makes a request for a TURN token, with the credential that Dial uses for
// a chosen server. A refusal of that credential is an error.
func (d *Door) Send(server session.Server, request *http.Request) (*http.Response, error) {
	guard := netguard.New(d.config.Network)
	client, err := guard.HTTPClient(request.URL)
	if err != nil {
		return nil, err
	}
	var access session.Access
	account := d.keys.accounts[originOf(server)]
	if account != nil {
		if access.Token, err = account.current(time.Now()); err == nil {
			err = account.standing(wire.HashToken(access.Token)) // It is for Dial to try a suspended token again.
		}
	} else if d.update(server, nil).private || d.keys.cookies.Contains(cookieKey{originOf(server), d.config.Room}) {
		line, _ := guard.Line(server.Origin()) // HTTPClient has passed the same check.
		defer line.Close()
		// Connecting beside the redemption keeps a guest to one extra round trip.
		if client, err = line.Client(), line.Open(request.Context()); err == nil {
			access.Cookie, err = d.awaitCookie(server, request)
		}
	}
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, access.Header())
	response, err := client.Do(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // Without it, the status counts.
	_ = response.Body.Close()
	if err = access.Refusal(response.StatusCode, body); err == nil {
		response.Body = io.NopCloser(bytes.NewReader(body))
		return response, nil
	}
	if account != nil {
		d.record(account, access.Token, err)
	}
	return nil, err
}

// awaitCookie waits for Dial's redemption, if there is no cookie yet.
func (d *Door) awaitCookie(server session.Server, request *http.Request) (string, error) {
	for {
		state := d.update(server, nil)
		cookie, held := d.keys.cookies.Get(cookieKey{originOf(server), d.config.Room})
		if held {
			includeCookies(request)
		}
		if _, redeems := d.config.Ticket(); held || !state.private || !redeems {
			return cookie, nil
		}
		select {
		case <-state.redeemed:
		case <-request.Context().Done():
			return "", context.Cause(request.Context())
		}
	}
}
