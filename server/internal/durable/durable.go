// Package durable is the signaling server for Cloudflare Workers, less the I/O.
// The adapter in deploy/workers reports each Event, and carries out the Reply.
//
// There are two classes of Durable Object. A room holds the sockets of one
// scope. A ledger holds the rate windows of one address, or the token nonces of
// one peer.
package durable

import (
	"fmt"
	"math"
	"time"

	"github.com/roomlink/roomlink/internal/setting"
	"github.com/roomlink/roomlink/server/internal/front"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// Kind says what happened.
type Kind string

// The kinds of event.
const (
	// Request comes from the Worker itself. Its data is the body.
	Request Kind = "request"

	// Open, Message, Close and Alarm come from a room. A Message's data is the frame.
	Open    Kind = "open"
	Message Kind = "message"
	Close   Kind = "close"
	Alarm   Kind = "alarm"

	// Tidy is a ledger's alarm. Its other events are the Visits of a Request.
	Tidy         Kind = "tidy"
	countConnect Kind = "count-connect"
	peekConnect  Kind = "peek-connect"
	countToken   Kind = "count-token"
	grantToken   Kind = "grant-token"
)

// Event is one thing that happened.
type Event struct {
	Kind Kind  `json:"kind"`
	Now  int64 `json:"now,omitzero"` // Unix milliseconds.
	// Env holds the Worker's variables, for a Request or a ledger.
	Env map[string]string `json:"env,omitzero"`
	// HTTP is for Request and Open.
	HTTP HTTP `json:"http,omitzero"`
	// Token is the request of grantToken.
	Token string `json:"token,omitzero"`

	// Instance names a room object from its construction to its eviction.
	Instance string `json:"instance,omitzero"`
	// Socket is for Message and Close.
	Socket reducer.ConnID `json:"socket,omitzero"`
	// Backlogs holds the bytes that wait to be written, for sockets that have any.
	Backlogs map[reducer.ConnID]int `json:"backlogs,omitzero"`
}

// HTTP is what matters of a request.
type HTTP struct {
	Method  string `json:"method"`
	Path    string `json:"path"`
	Room    string `json:"room"`
	Upgrade string `json:"upgrade"`
	Origin  string `json:"origin"`
	Address string `json:"address"`
	Early   string `json:"early"`
}

// Reply says what to do. An object carries out Write first, and the rest only if that succeeds.
type Reply struct {
	Write Write `json:"write"`

	// Socket names the new socket of Open, and is otherwise the event's.
	Socket reducer.ConnID `json:"socket,omitzero"`
	// Traffic is that socket's new attachment.
	Traffic *reducer.Traffic `json:"traffic,omitzero"`
	Effects []Effect         `json:"effects"`

	// Visits are made in order. The first that has an Answer ends the request.
	Visits []Visit `json:"visits"`
	// Headers go on the response, whatever it is.
	Headers map[string]string `json:"headers"`
	// A request that no visit has ended gets Answer, or joins Room, or else is
	// upgraded only to get Effects.
	Answer front.Answer `json:"answer,omitzero"`
	Room   string       `json:"room,omitzero"`
	// Fallback answers a request if one of its objects fails.
	Fallback front.Answer `json:"fallback,omitzero"`
}

// Effect sends Text, or closes a socket if it has a Status.
type Effect struct {
	Socket reducer.ConnID `json:"socket"`
	Status int            `json:"status,omitzero"`
	Text   string         `json:"text"`
}

// The statuses that sockets are closed with.
const (
	closePolicy   = 1008
	closeTooLarge = 1009
	closeTryLater = 1013
)

// Visit is an event for a ledger.
type Visit struct {
	Ledger string `json:"ledger"`
	Event  Event  `json:"event"`
}

// Engine serves all the objects of one isolate. It is not safe for concurrent use.
type Engine struct{ rooms *roomCache }

// New returns an engine that knows no room yet.
func New() *Engine { return &Engine{newRoomCache()} }

// Handle decides on one event, and may read the store of the object that reports
// it. An error is a wrong setting or damaged storage.
func (e *Engine) Handle(event Event, data []byte, store Store) (Reply, error) {
	now := time.UnixMilli(event.Now).UTC()
	switch event.Kind {
	case Open, Message, Close, Alarm:
		return e.stepRoom(event, data, store, now)
	case Request, Tidy, countConnect, peekConnect, countToken, grantToken:
	default:
		return Reply{}, fmt.Errorf("no such event: %q", event.Kind)
	}
	settings, err := readSettings(event.Env)
	if err != nil {
		return Reply{}, err
	}
	if event.Kind == Request {
		return route(event.HTTP, data, settings.issuer), nil
	}
	return stepLedger(event, settings, store, now)
}

type settings struct {
	rateLimit int
	issuer    front.Issuer
}

func readSettings(env map[string]string) (s settings, err error) {
	if s.rateLimit, err = setting.Number("RATE_LIMIT_PER_MIN", env["RATE_LIMIT_PER_MIN"], front.DefaultRateLimit, 1, math.MaxInt32); err != nil {
		return s, err
	}
	s.issuer.Secret = setting.Secret(env["TURN_SHARED_SECRET"])
	s.issuer.URLs, _, err = setting.TURNURLs("TURN_URLS", env["TURN_URLS"])
	return s, err
}
