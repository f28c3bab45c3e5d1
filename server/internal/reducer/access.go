package reducer

import (
	"slices"
	"strings"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

const (
	// checkInterval cuts off a dead token whose holder sends no heartbeat.
	checkInterval = 60 * time.Second
	// Each heartbeat costs a look-up in the token store.
	heartbeatsPerMinute = 6
	// cookieLifetime applies unless the code expires sooner.
	cookieLifetime = 12 * time.Hour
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

// listing is an access code as the room keeps it.
type listing struct {
	Ticket wire.CodeKey
	// Short is zero, and Invite empty, for a code without a short form.
	Short   wire.CodeKey
	Invite  string
	Expires time.Time
}

// CodeKeys returns the keys of every ticket and short code that members have
// listed. It changes only in a step whose Output has CodesChanged.
func (r *Room) CodeKeys() (keys []wire.CodeKey) {
	for _, c := range r.members {
		for _, code := range c.Codes {
			if c.private() {
				keys = append(keys, code.Ticket)
			}
			if code.Invite != "" {
				keys = append(keys, code.Short)
			}
		}
	}
	return keys
}

// Redeem returns what a ticket or short code is good for: a guest's pass, which
// is zero on an open server, and for a short code its invite. The member who
// has been here longest prevails.
func (r *Room) Redeem(key wire.CodeKey, now time.Time) (reply wire.RedeemReply, pass Pass, ok bool) {
	for _, c := range r.members {
		for _, code := range c.Codes {
			if code.Ticket != key && code.Short != key || !code.Expires.IsZero() && !now.Before(code.Expires) {
				continue
			}
			if reply.Scope = r.scope; code.Short == key {
				reply.Invite = code.Invite
			}
			if reply.Private = c.private(); reply.Private {
				pass = Pass{Token: c.Pass.Token, Guest: true, Code: code.Ticket, Expires: now.Add(cookieLifetime)}
				if !code.Expires.IsZero() && code.Expires.Before(pass.Expires) {
					pass.Expires = code.Expires
				}
			}
			return reply, pass, true
		}
	}
	return reply, pass, false
}

// Withdrawn reports whether a guest's code has been taken back: a host is
// here with a list of codes, and nobody lists this one. Any host's list counts,
// since a successor has another token than the one in the cookie.
func (r *Room) Withdrawn(pass Pass) bool {
	if !pass.Guest {
		return false
	}
	hosted := false
	for _, c := range r.members {
		if slices.ContainsFunc(c.Codes, func(code listing) bool { return code.Ticket == pass.Code }) {
			return false
		}
		hosted = hosted || len(c.Codes) > 0
	}
	return hosted
}

func (r *Room) listCodes(c *conn, frame wire.Codes) {
	if c.guest() || frame.Sender != c.Peer {
		return
	}
	c.Codes, r.codesChanged = nil, true
	for _, code := range frame.Codes {
		entry := listing{Ticket: code.Ticket.Key(r.scope), Expires: code.Expires}
		// Proxies send a short code to the backend of the rooms that start as it does.
		if code.Short != "" && strings.HasPrefix(string(r.scope), "room:"+strings.ToLower(code.Short[:2])) {
			entry.Short, entry.Invite = wire.ShortKey(code.Short), code.Invite
		}
		if c.private() || entry.Invite != "" {
			c.Codes = append(c.Codes, entry)
		}
	}
	if c.private() && len(c.Codes) > 0 {
		r.closeWhere(wire.CodeCookieInvalid, func(other *conn) bool { return r.Withdrawn(other.Pass) })
		r.promote(c)
	}
}

// promote moves a host ahead of the guests who waited for it, since newcomers
// to an open room take the first peer for its host.
func (r *Room) promote(c *conn) {
	seat := slices.Index(r.members, c)
	if first := slices.IndexFunc(r.members[:seat], (*conn).guest); first >= 0 {
		r.members = slices.Insert(slices.Delete(r.members, seat, seat+1), first, c)
		r.sendRoster(c)
	}
}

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
	for _, c := range slices.Concat(r.members, r.pending) {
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
	for _, c := range slices.Concat(r.members, r.pending) {
		if matches(c) {
			r.close(c, code)
		}
	}
}
