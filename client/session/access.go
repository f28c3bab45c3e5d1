package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/roomlink/roomlink/internal/wire"
)

// Why a private server refused. Test for them with errors.Is.
var (
	ErrTokenRequired    = errors.New("server is private: hosting needs a token for it, and joining an invite to a room on it")
	ErrTokenRefused     = errors.New("server refused the token: get a new one from its operator")
	ErrTokenSuspended   = errors.New("server has suspended the token: ask its operator to resume it")
	ErrCookieRefused    = errors.New("server no longer accepts this guest's cookie")
	ErrOriginRefused    = errors.New("server does not allow this page's origin: ask its operator to add it")
	ErrStoreUnavailable = errors.New("server cannot check tokens at the moment: try again shortly")
)

const maxRefusalBytes = 1024

// accessRefusals gives the error for a private server's cause or close reason.
var accessRefusals = map[wire.Code]error{
	wire.CodeCredentialRequired: ErrTokenRequired,
	wire.CodeTokenInvalid:       fmt.Errorf("%w (it is unknown or has expired)", ErrTokenRefused),
	wire.CodeTokenRevoked:       fmt.Errorf("%w (it is revoked)", ErrTokenRefused),
	wire.CodeTokenSuspended:     ErrTokenSuspended,
	wire.CodeCookieInvalid:      ErrCookieRefused,
	wire.CodeWrongRoom:          ErrCookieRefused,
	wire.CodeOriginRefused:      ErrOriginRefused,
	wire.CodeStoreUnavailable:   ErrStoreUnavailable,
	wire.CodeBanned:             fmt.Errorf("%w (it has banned this address)", ErrBarred),
	wire.CodeRoomClosed:         fmt.Errorf("%w (it has closed this room)", ErrBarred),
}

type (
	// AccessCode is what package client tells a roomlink server of one of a room's
	// codes. Other programs have no codes to tell of.
	AccessCode = wire.AccessCode
	// HeartbeatAck is a private server's answer to a heartbeat. Its fields are the
	// heartbeat's Request, whether the server is Managed, and if so a Proof of 32
	// bytes that the token was valid, which is zero if the server could not check.
	HeartbeatAck = wire.HeartbeatAck
)

// Access is what a connection to a private server needs. A program that holds a
// host token sets Token alone; the rest serves package client's guests and
// leases. Printing one shows no secret.
type Access struct {
	// Token is a host's. Cookie is a guest's, as name=value; a browser keeps its own.
	Token, Cookie string
	// Client, if set, makes the upgrade request, as over a connection that is open already.
	Client *http.Client
	// Acknowledged and Dismissed, if set, run inside Receive, and must be quick.
	// Dismissed hears why the server has closed the socket, before Receive does.
	Acknowledged func(HeartbeatAck)
	Dismissed    func(error)
}

// Format implements fmt.Formatter.
func (Access) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, "access") }

// Header returns the headers that carry the credential.
func (a Access) Header() http.Header {
	header := http.Header{}
	if a.Token != "" {
		header.Set("Authorization", "Bearer "+a.Token)
	} else if a.Cookie != "" {
		header.Set("Cookie", a.Cookie)
	}
	return header
}

// Refusal returns the error for a private server's refusal of a request that
// had this credential, or nil if status and body are none.
func (a Access) Refusal(status int, body []byte) error {
	named := accessRefusals[wire.ParseRefusal(body)]
	switch {
	case status < http.StatusBadRequest:
		return nil
	case status != http.StatusUnauthorized:
		return named
	case a.Token != "" && !errors.Is(named, ErrTokenRefused):
		return ErrTokenRefused
	}
	return cmp.Or(named, ErrTokenRequired)
}

// RequestError returns the error for a request with this credential that got an
// unwanted response, or else failed with err. It never quotes the URL.
func (a Access) RequestError(response *http.Response, err error) error {
	if response != nil && response.Body != nil {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // Without it, the status counts.
		if refusal := a.Refusal(response.StatusCode, body); refusal != nil {
			return refusal
		}
		if wire.ParseRefusal(body) == wire.CodeTooManyFailures {
			return &RateLimitError{RetryAfter: retryAfter(response), cause: ErrTooManyFailures}
		}
	}
	return upgradeError(response, err)
}

// dismissal returns the error for a close reason about the credential, or nil.
func (a Access) dismissal(reason string) error {
	err := accessRefusals[wire.Code(reason)]
	if err != nil && a.Dismissed != nil {
		a.Dismissed(err)
	}
	return err
}

// SendCodes replaces the codes that guests may redeem for this socket's room.
// Their times are on this machine's clock. Other servers than roomlink's ignore it.
func (w *WebSocket) SendCodes(codes []AccessCode) error {
	codes = slices.Clone(codes)
	for i, code := range codes {
		if !code.Expires.IsZero() {
			codes[i].Expires = code.Expires.Add(w.clockOffset)
		}
	}
	return w.sendFrame(wire.Codes{Sender: w.self, Codes: codes})
}

// SendHeartbeat asks a private server whether the token is still valid. The
// answer goes to Access.Acknowledged.
func (w *WebSocket) SendHeartbeat(request [16]byte) error {
	return w.sendFrame(wire.Heartbeat{Sender: w.self, Request: request})
}
