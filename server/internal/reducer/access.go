package reducer

import (
	"slices"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// checkInterval cuts off a dead token whose holder sends no heartbeat.
	checkInterval = 60 * time.Second
	// Each heartbeat costs a look-up in the token store.
	heartbeatsPerMinute = 6
)

// Pass is what a private server found out about a socket before it upgraded.
// On an open server it is zero.
type Pass struct {
	// Token is a holder's own. A guest's is that of the host who listed its code.
	Token wire.TokenID
	// Managed has a holder's heartbeats answered with a proof.
	Managed bool
	// Guest, Code and Expires come from a cookie.
	Guest   bool
	Code    wire.CodeKey
	Expires time.Time
}

func (c *conn) private() bool { return c.Pass.Token != wire.TokenID{} }
func (c *conn) holder() bool  { return !c.Pass.Guest && c.private() }
func (c *conn) guest() bool   { return c.Pass.Guest }

// makeWay frees a seat in a full room for its first token holder, and reports whether it did.
func (r *Room) makeWay(c *conn) bool {
	if !c.holder() || slices.ContainsFunc(r.members, (*conn).holder) {
		return false
	}
	r.close(r.members[len(r.members)-1], wire.CodeRoomFull)
	return true
}

func (r *Room) heartbeat(c *conn, frame wire.Heartbeat, now time.Time) {
	switch {
	case !c.holder() || frame.Sender != c.Peer || !c.Heartbeats.Allow(now, heartbeatsPerMinute):
	case c.Pass.Managed:
		c.Request = &frame.Request
		r.effects = append(r.effects, Effect{Kind: Check, Token: c.Pass.Token})
	default:
		r.send(wire.HeartbeatAck{Request: frame.Request}, c)
	}
}

// checkTokens asks once about each token that a socket depends on.
func (r *Room) checkTokens(now time.Time) {
	r.nextCheck = time.Time{}
	var asked []wire.TokenID
	for _, c := range r.conns() {
		if c.private() && !slices.Contains(asked, c.Pass.Token) {
			asked = append(asked, c.Pass.Token)
			r.effects = append(r.effects, Effect{Kind: Check, Token: c.Pass.Token})
			r.planCheck(now)
		}
	}
}

func (r *Room) planCheck(now time.Time) {
	if r.nextCheck.IsZero() {
		r.nextCheck = now.Add(checkInterval)
	}
	r.wakeAt(r.nextCheck)
}

// checked acts on the token store's verdict, which is empty for a valid token.
func (r *Room) checked(token wire.TokenID, verdict wire.Code) {
	if verdict != "" && verdict != wire.CodeStoreUnavailable {
		r.closeWhere(verdict, func(c *conn) bool { return c.holder() && c.Pass.Token == token })
		r.closeWhere(wire.CodeCookieInvalid, func(c *conn) bool { return c.guest() && c.Pass.Token == token })
		return
	}
	for _, c := range r.members {
		if c.Request != nil && c.Pass.Token == token {
			ack := wire.HeartbeatAck{Request: *c.Request, Managed: true}
			if c.Request = nil; verdict == "" {
				ack.Proof = wire.ProveLease(token, ack.Request)
			}
			r.send(ack, c)
		}
	}
}

func (r *Room) closeWhere(code wire.Code, matches func(*conn) bool) {
	for _, c := range r.conns() {
		if matches(c) {
			r.close(c, code)
		}
	}
}
