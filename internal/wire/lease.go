package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/roomlink/roomlink/identity"
)

// LeaseTime is how long a room may run after its host's token was last proved valid.
const LeaseTime = 120 * time.Second

// TokenID is the SHA-256 of a host token. It names the token, and cannot be used as one.
type TokenID [sha256.Size]byte

// HashToken returns a token's id.
func HashToken(token string) TokenID { return sha256.Sum256([]byte(token)) }

// String returns the first 12 hex digits, which is how logs and lists show a token.
func (id TokenID) String() string { return hex.EncodeToString(id[:6]) }

// MarshalText returns all 64 hex digits.
func (id TokenID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reverses MarshalText.
func (id *TokenID) UnmarshalText(text []byte) error {
	if !decodeHex(id[:], string(text)) {
		return malformed("a token's id is 64 lower-case hex digits")
	}
	return nil
}

// Heartbeat asks a private server whether the sender's token is still valid.
type Heartbeat struct {
	Sender  identity.PeerID
	Request Nonce
}

// HeartbeatAck answers a Heartbeat. Only a Managed server's has a Proof, and
// only if it could check the token.
type HeartbeatAck struct {
	Request Nonce
	Managed bool
	Proof   LeaseProof
}

// LeaseProof says that one token was valid after one request. Zero is none.
type LeaseProof [sha256.Size]byte

// ProveLease returns the proof for a token and a request.
func ProveLease(token TokenID, request Nonce) LeaseProof {
	mac := hmac.New(sha256.New, token[:])
	mac.Write(append([]byte("roomlink lease 1 "), request[:]...))
	return LeaseProof(mac.Sum(nil))
}

type heartbeatJSON struct {
	RequestID string `json:"requestId"`
	Managed   bool   `json:"managed,omitzero"`
	Proof     string `json:"proofHex,omitzero"`
}

func (j heartbeatJSON) decode() (ack HeartbeatAck, ok bool) {
	ack.Managed = j.Managed
	ok = decodeHex(ack.Request[:], j.RequestID) && (j.Proof == "" || decodeHex(ack.Proof[:], j.Proof))
	return ack, ok
}

func (j heartbeatJSON) valid() bool {
	_, ok := j.decode()
	return ok
}

func (j heartbeatJSON) ack() HeartbeatAck {
	ack, _ := j.decode()
	return ack
}

func (f Heartbeat) toJSON() (any, error) {
	return control(typeHeartbeat, f.Sender, heartbeatJSON{RequestID: hex.EncodeToString(f.Request[:])})
}

func (f HeartbeatAck) toJSON() (any, error) {
	payload := heartbeatJSON{RequestID: hex.EncodeToString(f.Request[:]), Managed: f.Managed}
	if f.Proof != (LeaseProof{}) {
		payload.Proof = hex.EncodeToString(f.Proof[:])
	}
	return control(typeHeartbeatAck, serverSender, payload)
}
