// Package turn fetches short-lived TURN credentials from a signaling server,
// and keeps them fresh. Credentials stay in memory and out of logs and errors.
//
// [Fetch] serves a connection that is made now, and a [Keeper] a program that
// goes on making them. Package ice turns a token into pion's configuration.
package turn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

const fetchTimeout = 5 * time.Second

// Why there is no token, beside session.ErrUnreachable, session.ErrRateLimited
// and the errors of package network. Test for them with errors.Is.
var (
	ErrNotOffered = errors.New("server offers no TURN relay")
	ErrRefused    = errors.New("server refused a TURN token")
	ErrBadReply   = errors.New("server's TURN token is unusable")
)

var errLongReply = fmt.Errorf("%w: it is over %d bytes", ErrBadReply, wire.MaxTokenReplyBytes)

// Config says whom to ask, and as whom.
type Config struct {
	// Server is the signaling server, and Key signs the request. Both are required.
	Server session.Server
	Key    *identity.Key
	// Network says which addresses may be dialed, and on which stack.
	Network network.Config
	// Send, if set, makes each request, as to add a private server's credential.
	Send func(*http.Request) (*http.Response, error)
}

// Fetch asks the server's origin for a token, taking at most 5 s. If the server
// refuses because this machine's clock is off, it asks once more by the
// server's clock.
func Fetch(ctx context.Context, config Config) (Token, error) {
	if config.Server == (session.Server{}) || config.Key == nil {
		return Token{}, errors.New("turn: Fetch needs a server and a key")
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	guard, asked := netguard.New(config.Network), time.Now()
	response, err := post(ctx, guard, config, guard.Stack().Now())
	if err == nil && response.StatusCode == http.StatusForbidden {
		if date, bad := http.ParseTime(response.Header.Get("Date")); bad == nil && date.Sub(guard.Stack().Now()).Abs() > wire.Freshness/2 {
			_ = response.Body.Close()
			response, err = post(ctx, guard, config, date)
		}
	}
	if err != nil {
		return Token{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := readReply(response)
	if err != nil {
		return Token{}, err
	}
	return parseToken(body, asked)
}

func post(ctx context.Context, guard netguard.Guard, config Config, now time.Time) (*http.Response, error) {
	target := config.Server.Origin().JoinPath(wire.TURNRoom)
	client, err := guard.HTTPClient(target)
	if err != nil {
		return nil, err
	}
	proof := wire.SignProof(config.Key, wire.TURNRoom, now, wire.NewNonce())
	body := wire.EncodeTokenRequest(wire.TokenRequest{PeerID: config.Key.ID(), Proof: proof})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	send := client.Do
	if config.Send != nil {
		send = config.Send
	}
	response, err := send(request)
	if err != nil {
		return nil, session.Access{}.RequestError(nil, err)
	}
	return response, nil
}

func readReply(response *http.Response) ([]byte, error) {
	switch status, encoding := response.StatusCode, response.Header.Get("Content-Encoding"); {
	case status == http.StatusNotFound:
		return nil, ErrNotOffered
	case status == http.StatusTooManyRequests:
		return nil, session.Access{}.RequestError(response, nil)
	case status/100 == 3:
		return nil, fmt.Errorf("%w: it is a redirect, which is not followed", ErrBadReply)
	case status != http.StatusOK:
		return nil, fmt.Errorf("%w: HTTP %d %s", ErrRefused, status, http.StatusText(status))
	case encoding != "" && encoding != "identity":
		return nil, fmt.Errorf("%w: it is compressed, which was not asked for", ErrBadReply)
	case response.ContentLength > wire.MaxTokenReplyBytes:
		return nil, errLongReply
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, wire.MaxTokenReplyBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: it is too slow or cut short (%w)", ErrBadReply, paste.PrintableError(err))
	case len(body) > wire.MaxTokenReplyBytes:
		return nil, errLongReply
	}
	return body, nil
}
