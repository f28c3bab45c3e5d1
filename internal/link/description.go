package link

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// helloAttribute marks a roomlink peer. Other peers ignore it.
	helloAttribute = "a=roomlink:"
	maxHelloBytes  = 16 << 10
	// maxCandidates bounds what a peer can make this side probe, per negotiation.
	maxCandidates = 64
	// maxCredential is RFC 8839's limit on a ufrag or password.
	maxCredential = 256
	// defaultMaxMessage applies to a peer whose description names no limit.
	defaultMaxMessage = 65535
)

// Hello is what a roomlink peer says of itself in its description. Unknown
// fields are ignored, which leaves room for later ones.
type Hello struct {
	// Game is the game's version.
	Game string `cbor:"1,keyasint,omitempty"`
	// Channels is the digest of the channel table.
	Channels []byte `cbor:"2,keyasint,omitempty"`
	// Instance is random for each stay in a room, so that a rerun of the program
	// is told from a repeat of its signals.
	Instance uint64 `cbor:"3,keyasint,omitempty"`
	// Link is random for each link, and the same across its ICE restarts. An
	// answer repeats its offer's.
	Link uint64 `cbor:"4,keyasint,omitempty"`
	// Round counts a link's negotiations from 1. An answer repeats its offer's.
	Round uint32 `cbor:"5,keyasint,omitempty"`
	// Steers says that the peer chooses paths as package endpoint does.
	Steers bool `cbor:"6,keyasint,omitempty"`
	// Room belongs to the link's owner.
	Room []byte `cbor:"7,keyasint,omitempty"`
}

// Description is an offer or answer, taken apart.
type Description struct {
	// Hello is nil if the peer is plain.
	Hello *Hello
	Ufrag string
	// Link tells a new connection from a renegotiation of the current one. It is
	// the hello's, or a plain peer's SDP session id.
	Link uint64

	offer      bool
	sdp        string // without candidates and hello
	password   string
	mid        string
	candidates []string
	maxMessage int
}

// IsOffer tells an offer from an answer.
func (d Description) IsOffer() bool { return d.offer }

// ParseDescription takes apart an offer or an answer.
func ParseDescription(message wire.Message) (Description, error) {
	d := Description{offer: message.Type == wire.Offer, maxMessage: defaultMaxMessage}
	var kept strings.Builder
	hasData := false
	for line := range strings.Lines(message.SDP) {
		line = strings.TrimRight(line, "\r\n")
		name, value, _ := strings.Cut(line, ":")
		switch name + ":" {
		case "a=candidate:":
			if len(d.candidates) < maxCandidates {
				d.candidates = append(d.candidates, "candidate:"+value)
			}
			continue
		case "a=end-of-candidates:":
			continue
		case helloAttribute:
			raw, err := base64.RawStdEncoding.DecodeString(value)
			if d.Hello = new(Hello); err != nil || len(raw) > maxHelloBytes || cbor.Unmarshal(raw, d.Hello) != nil {
				return Description{}, errors.New("description has a malformed roomlink attribute")
			}
			continue
		case "a=ice-ufrag:":
			d.Ufrag = cmp.Or(d.Ufrag, value)
		case "a=ice-pwd:":
			d.password = cmp.Or(d.password, value)
		case "a=mid:":
			d.mid = cmp.Or(d.mid, value)
		case "a=max-message-size:":
			if limit, err := strconv.ParseUint(value, 10, 31); err == nil {
				d.maxMessage = cmp.Or(int(limit), maxSCTPMessage) // Zero means no limit.
			}
		}
		if origin, ok := strings.CutPrefix(line, "o="); ok {
			var user string
			_, _ = fmt.Sscan(origin, &user, &d.Link) // pion judges the line's form.
		}
		hasData = hasData || strings.HasPrefix(line, "m=application ")
		kept.WriteString(line + "\r\n")
	}
	if !hasData || d.Ufrag == "" || d.password == "" || max(len(d.Ufrag), len(d.password)) > maxCredential {
		return Description{}, errors.New("description lacks a data section or ICE credentials")
	}
	if d.sdp = kept.String(); d.Hello != nil {
		d.Link = d.Hello.Link
	}
	return d, nil
}

// message puts d together again, with the extra lines in its data section.
func (d Description) message() wire.Message {
	var extra strings.Builder
	for _, candidate := range d.candidates {
		fmt.Fprintf(&extra, "a=%s\r\n", candidate)
	}
	if d.Hello != nil {
		raw, _ := cbor.Marshal(d.Hello) // Every field has an encoding.
		fmt.Fprintf(&extra, "%s%s\r\n", helloAttribute, base64.RawStdEncoding.EncodeToString(raw))
	}
	end := len(d.sdp)
	data := strings.Index(d.sdp, "m=application ")
	if next := strings.Index(d.sdp[data:], "\nm="); next >= 0 {
		end = data + next + 1
	}
	message := wire.Message{Type: wire.Answer, SDP: d.sdp[:end] + extra.String() + d.sdp[end:]}
	if d.offer {
		message.Type = wire.Offer
	}
	return message
}
