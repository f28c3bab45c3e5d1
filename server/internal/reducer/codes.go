package reducer

import (
	"slices"
	"strings"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

// cookieLifetime applies unless the code expires sooner.
const cookieLifetime = 12 * time.Hour

// listing is an access code as the room keeps it.
type listing struct {
	Ticket wire.CodeKey
	// Short is zero, and Invite empty, for a code without a short form.
	Short   wire.CodeKey
	Invite  string
	Expires time.Time
}

func (l listing) endsBy(at time.Time) bool { return !l.Expires.IsZero() && !at.Before(l.Expires) }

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
			if code.Ticket != key && code.Short != key || code.endsBy(now) {
				continue
			}
			if reply.Scope = r.scope; code.Short == key {
				reply.Invite = code.Invite
			}
			if reply.Private = c.private(); reply.Private {
				pass = Pass{Token: c.Pass.Token, Guest: true, Code: code.Ticket, Expires: now.Add(cookieLifetime)}
				if code.endsBy(pass.Expires) {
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
