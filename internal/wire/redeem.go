package wire

import (
	"encoding/hex"

	"github.com/go-json-experiment/json"
)

// RedeemPath is where a guest redeems a ticket or a short code.
const RedeemPath = "/api/redeem-code"

// CookiePrefix starts the name of every guest cookie.
const CookiePrefix = "roomlink-"

// Limits of a redemption.
const (
	MaxRedeemRequestBytes = 512
	MaxRedeemReplyBytes   = 8 * MaxShortInviteBytes // Every byte may be escaped.
	// MaxRedeemWaitSec bounds how long a server waits for a code that it does not know.
	MaxRedeemWaitSec = 20
)

// RedeemRequest holds Short, or else Ticket.
type RedeemRequest struct {
	Ticket Ticket
	// Short is as a person typed it.
	Short string
	// WaitSec is how long the server may wait for the host to list the code.
	WaitSec int
	// Again says that this request goes on with a wait that has just run out.
	Again bool
}

type redeemJSON struct {
	Ticket  string `json:"ticket,omitzero"`
	Short   string `json:"code,omitzero"`
	WaitSec int    `json:"waitSec,omitzero"`
	Again   bool   `json:"again,omitzero"`
}

// RedeemReply names the room that a code leads to. Invite is set for a short
// code, and is a secret.
type RedeemReply struct {
	Scope  Scope  `json:"room"`
	Invite string `json:"invite,omitzero"`
	// Private says that a cookie came with the reply, which a page cannot see.
	Private bool `json:"private,omitzero"`
}

// EncodeRedeemRequest returns the body of a request.
func EncodeRedeemRequest(request RedeemRequest) []byte {
	body := redeemJSON{Short: request.Short, WaitSec: request.WaitSec, Again: request.Again}
	if request.Short == "" {
		body.Ticket = hex.EncodeToString(request.Ticket[:])
	}
	return marshalBody(body)
}

// ParseRedeemRequest decodes a request, and cuts its wait to the limit.
func ParseRedeemRequest(data []byte) (request RedeemRequest, err error) {
	var body redeemJSON
	readable := len(data) <= MaxRedeemRequestBytes && json.Unmarshal(data, &body) == nil && body.WaitSec >= 0
	shortAlone := body.Short != "" && body.Ticket == ""
	ticketAlone := body.Short == "" && decodeHex(request.Ticket[:], body.Ticket)
	if !readable || !shortAlone && !ticketAlone {
		return RedeemRequest{}, malformed("a redemption has either a ticket of 32 hex digits or a code")
	}
	request.Short, request.WaitSec, request.Again = body.Short, min(body.WaitSec, MaxRedeemWaitSec), body.Again
	return request, nil
}

// EncodeRedeemReply returns the body of a reply.
func EncodeRedeemReply(reply RedeemReply) []byte { return marshalBody(reply) }

// ParseRedeemReply decodes a reply. Its errors never quote it.
func ParseRedeemReply(data []byte) (reply RedeemReply, err error) {
	if len(data) > MaxRedeemReplyBytes || json.Unmarshal(data, &reply) != nil || !reply.Scope.Valid() {
		return RedeemReply{}, malformed("the reply to a redemption names no room")
	}
	return reply, nil
}
