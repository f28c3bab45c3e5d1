package credential

import (
	"errors"
	"testing"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

var (
	start        = time.Unix(1_700_000_000, 0)
	own          = holder{"https://a:443", wire.HashToken("own")}
	otherServer  = holder{"https://b:443", own.token}
	replacement  = holder{own.origin, wire.HashToken("replacement")}
	first, later = wire.Nonce{1}, wire.Nonce{2}
)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

func proved(token wire.TokenID, request wire.Nonce) wire.HeartbeatAck {
	return wire.HeartbeatAck{Request: request, Managed: true, Proof: wire.ProveLease(token, request)}
}

func TestWhatExtendsALease(t *testing.T) {
	for name, c := range map[string]struct {
		to, from      holder
		ack           wire.HeartbeatAck
		arrives, ends int
	}{
		"proof":                      {own, own, proved(own.token, later), 31, 150},
		"slow proof":                 {own, own, proved(own.token, later), 119, 150},
		"proof after the end":        {own, own, proved(own.token, later), 120, 120},
		"plain acknowledgement":      {own, own, wire.HeartbeatAck{Request: later}, 31, 120},
		"store unavailable":          {own, own, wire.HeartbeatAck{Request: later, Managed: true}, 31, 120},
		"replayed proof":             {own, own, proved(own.token, first), 31, 120},
		"old proof under the new id": {own, own, wire.HeartbeatAck{Request: later, Managed: true, Proof: wire.ProveLease(own.token, first)}, 31, 120},
		"proof of another token":     {own, own, proved(replacement.token, later), 31, 120},
		"another server, unasked":    {own, otherServer, proved(own.token, later), 31, 120},
		"another server, asked":      {otherServer, otherServer, proved(own.token, later), 31, 120},
		"replacement token":          {replacement, replacement, proved(replacement.token, later), 31, 120},
	} {
		var l lease
		l.sent(own, first, at(0))
		l.acknowledged(own, proved(own.token, first), at(1))
		l.sent(c.to, later, at(30))
		l.acknowledged(c.from, c.ack, at(c.arrives))
		if !l.ends.Equal(at(c.ends)) || !errors.Is(l.check(at(c.ends)), ErrLeaseEnded) {
			t.Errorf("%s: ends after %v, want %d s", name, l.ends.Sub(start), c.ends)
		}
	}
}

func TestWhatStartsALease(t *testing.T) {
	unproved := wire.HeartbeatAck{Request: first, Managed: true}
	for name, c := range map[string]struct {
		inherited time.Duration
		ack       wire.HeartbeatAck
		ends      time.Time
	}{
		"unmanaged server":               {0, wire.HeartbeatAck{Request: first}, time.Time{}},
		"managed server without a store": {0, unproved, at(120)},
		"successor on an unmanaged one":  {50 * time.Second, wire.HeartbeatAck{Request: first}, at(50)},
		"successor without a proof":      {50 * time.Second, unproved, at(50)},
		"successor with a proof":         {50 * time.Second, proved(own.token, first), at(120)},
		"successor of a generous host":   {time.Hour, unproved, at(120)},
	} {
		l := inherit(c.inherited, start)
		l.sent(own, first, start)
		if l.acknowledged(own, c.ack, at(1)); !l.ends.Equal(c.ends) {
			t.Errorf("%s: ends at %v, want %v", name, l.ends, c.ends)
		}
	}
}
