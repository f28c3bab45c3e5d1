package durable

import (
	"strings"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/front"
)

// Package net/http is too large to link for its names.
const get, post = "GET", "POST"

// route plans a request. It settles what needs no state, so that a malformed
// request makes no object.
func route(request HTTP, body []byte, issuer front.Issuer) (plan Reply) {
	plan.Fallback = front.Later(front.StatusUnavailable, front.BusyRetry)
	atAddress := func(kind Kind) Visit {
		return Visit{"address " + front.Subscriber(front.ParseHost(request.Address)).String(), Event{Kind: kind}}
	}
	switch {
	case request.Path == wire.TURNRoom:
		preflight := front.Preflight(request.Method, "")
		if plan.Headers, plan.Answer = preflight.Header, preflight; preflight.Status != 0 {
			break
		}
		var token wire.TokenRequest
		if token, plan.Answer = issuer.Read(body); plan.Answer.Status == 0 {
			// The nonces go by peer, since a replay may come from any address.
			grant := Event{Kind: grantToken, Token: string(wire.EncodeTokenRequest(token))}
			plan.Visits = []Visit{atAddress(countToken), {"peer " + string(token.PeerID), grant}}
		}
	case request.Path != wire.SocketPath:
		plan.Answer.Status = front.StatusNotFound
	case request.Method == post: // A page asks how its upgrade would fare.
		plan.Headers = front.Preflight(request.Method, request.Origin).Header
		plan.Visits, plan.Answer.Status = []Visit{atAddress(peekConnect)}, front.StatusNoContent
	case request.Method != get || !strings.EqualFold(request.Upgrade, "websocket"):
		plan.Answer.Status = front.StatusUpgradeRequired
	case wire.Scope(request.Room).Valid():
		plan.Visits, plan.Room = []Visit{atAddress(countConnect)}, request.Room
	default:
		plan.Visits = []Visit{atAddress(countConnect)}
		plan.Effects = []Effect{{Status: closePolicy, Text: string(wire.CodeRegisterRejected)}}
	}
	return plan
}
