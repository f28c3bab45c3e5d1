package wire

import (
	"encoding/hex"

	"github.com/go-json-experiment/json"
)

// RedeemPath is where a guest redeems a ticket or a short code.
const RedeemPath = "/api/redeem-code"

// Limits of that endpoint.
const (
	MaxRedeemRequestBytes = 512
	MaxRedeemReplyBytes   = 8 * MaxShortInviteBytes // Every byte may be escaped.
	// MaxRedeemWaitSec bounds how long a server waits for a code that it does not know.
	MaxRedeemWaitSec = 20
)

// Causes in the body of an HTTP refusal, beside the codes about tokens.
const (
	CodeCredentialRequired Code = "credential-required"
	CodeWrongRoom          Code = "wrong-room"
	CodeOriginRefused      Code = "origin-refused"
	CodeStoreUnavailable   Code = "store-unavailable"
	CodeUnknownCode        Code = "unknown-code"
	CodeTooManyFailures    Code = "too-many-failures"
	CodeOwnerRequired      Code = "owner-required"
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
	return marshalToken(body)
}

// ParseRedeemRequest decodes a request, and cuts its wait to the limit.
func ParseRedeemRequest(data []byte) (request RedeemRequest, err error) {
	var body redeemJSON
	if len(data) > MaxRedeemRequestBytes || json.Unmarshal(data, &body) != nil || body.WaitSec < 0 ||
		(body.Short == "") == (body.Ticket == "") || body.Short == "" && !decodeHex(request.Ticket[:], body.Ticket) {
		return RedeemRequest{}, malformed("a redemption has either a ticket of 32 hex digits or a code")
	}
	request.Short, request.WaitSec, request.Again = body.Short, min(body.WaitSec, MaxRedeemWaitSec), body.Again
	return request, nil
}

// EncodeRedeemReply returns the body of a reply.
func EncodeRedeemReply(reply RedeemReply) []byte { return marshalToken(reply) }

// ParseRedeemReply decodes a reply. Its errors never quote it.
func ParseRedeemReply(data []byte) (reply RedeemReply, err error) {
	if len(data) > MaxRedeemReplyBytes || json.Unmarshal(data, &reply) != nil || !reply.Scope.Valid() {
		return RedeemReply{}, malformed("the reply to a redemption names no room")
	}
	return reply, nil
}

type refusalJSON struct {
	Error Code `json:"error"`
}

// EncodeRefusal returns the body of an HTTP refusal.
func EncodeRefusal(cause Code) []byte { return marshalToken(refusalJSON{cause}) }

// ParseRefusal returns the cause in an HTTP refusal, or nothing.
func ParseRefusal(data []byte) Code {
	var body refusalJSON
	if json.Unmarshal(data, &body) != nil {
		return ""
	}
	return body.Error
}

// What a server's operator has decided.
const (
	CodeBanned     Code = "banned"
	CodeRoomClosed Code = "room-closed"
)
