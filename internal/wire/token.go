package wire

import (
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/roomlink/roomlink/identity"
)

// TURNRoom is the path of the token endpoint, and the room that its proofs name.
const TURNRoom = "/turn-token"

// Limits of the token endpoint.
const (
	// MaxTokenRequestBytes bounds a request's body.
	MaxTokenRequestBytes = 4096
	// MaxTokenReplyBytes bounds a reply's body.
	MaxTokenReplyBytes = 32 << 10

	maxTokenURLs       = 16
	maxTokenFieldUnits = 512
	maxTokenTTLSec     = 24 * 60 * 60
)

// TokenRequest asks a server for TURN credentials.
type TokenRequest struct {
	PeerID identity.PeerID
	Proof  Proof
}

// TokenReply holds TURN credentials. Keep it out of logs.
type TokenReply struct {
	URLs       []string `json:"urls"`
	Username   string   `json:"username"`
	Credential string   `json:"credential"`
	TTLSec     int      `json:"ttlSec"`
}

// EncodeTokenRequest returns the body of a request.
func EncodeTokenRequest(request TokenRequest) []byte {
	return marshalBody(claimJSON{request.PeerID, present(request.Proof.toJSON())})
}

// ParseTokenRequest decodes a request without verifying its proof.
func ParseTokenRequest(data []byte) (TokenRequest, error) {
	var claim claimJSON
	if len(data) > MaxTokenRequestBytes || json.Unmarshal(data, &claim, exactKeys) != nil || !claim.valid() {
		return TokenRequest{}, malformed("a token request is exactly a peerId and a proof")
	}
	proof := claim.Proof.value.proof()
	if proof == nil {
		return TokenRequest{}, malformed("the proof is missing or misspelled")
	}
	return TokenRequest{claim.PeerID, *proof}, nil
}

// EncodeTokenReply returns the body of a reply.
func EncodeTokenReply(reply TokenReply) []byte { return marshalBody(reply) }

// ParseTokenReply decodes and validates a reply. Its errors never quote it.
func ParseTokenReply(data []byte) (TokenReply, error) {
	var reply TokenReply
	if len(data) > MaxTokenReplyBytes || json.Unmarshal(data, &reply) != nil {
		return TokenReply{}, malformed("a token reply is a JSON object of at most 32 KiB, in UTF-8")
	}
	if err := reply.validate(); err != nil {
		return TokenReply{}, err
	}
	return reply, nil
}

func (r TokenReply) validate() error {
	if !isTokenField(r.Username) || !isTokenField(r.Credential) {
		return malformed("a TURN username and credential are 1 to 512 characters")
	}
	if r.TTLSec < 1 || r.TTLSec > maxTokenTTLSec {
		return malformed("a token lasts between a second and a day")
	}
	return CheckTURNURLs(r.URLs)
}

// CheckTURNURLs returns ErrMalformed unless a reply may carry urls.
func CheckTURNURLs(urls []string) error {
	if len(urls) == 0 || len(urls) > maxTokenURLs {
		return malformed("want 1 to 16 TURN URLs")
	}
	for _, url := range urls {
		scheme, address, _ := strings.Cut(url, ":")
		if scheme != "turn" && scheme != "turns" || address == "" || !isTokenField(url) || strings.ContainsFunc(url, unicode.IsSpace) {
			return malformed("want TURN URLs such as turn:host:3478 or turns:host:5349")
		}
	}
	return nil
}

func isTokenField(text string) bool {
	return text != "" && fitsUnits(text, maxTokenFieldUnits) && !strings.ContainsFunc(text, unicode.IsControl)
}
