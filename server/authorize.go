package server

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// authorize decides a request's role, and whom limit is to count it against. An
// empty scope accepts the cookie of any room. If it refuses, it has answered.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request, scope wire.Scope, limit *rateLimit) (_ reducer.Pass, _ caller, ok bool) {
	from, now := s.caller(r), s.config.Now()
	if s.config.Private == nil {
		return reducer.Pass{}, from, true
	}
	token, cause := presentedToken(r)
	holder := caller{token: wire.HashToken(token)}
	// Limits apply before a request can cost a look-up. A token that has been valid
	// answers for its own refusals, so that its holder's neighbours cannot lock it out.
	blamed, counted := from, from
	if token != "" {
		counted = holder
		if s.connects.knows(holder) {
			blamed = holder
		}
	}
	wait, spent := s.refusals.spent(blamed, now)
	if !spent {
		wait, spent = limit.spent(counted, now)
	}
	if spent {
		refuseFor(w, http.StatusTooManyRequests, wait)
		return reducer.Pass{}, from, false
	}
	var pass reducer.Pass
	switch {
	case cause != "":
	case token != "":
		if cause = s.verdict(r.Context(), holder.token); cause == "" {
			return reducer.Pass{Token: holder.token, Managed: s.config.Private.Managed}, holder, true
		}
	default:
		if pass, cause = s.guestPass(r, scope); cause == "" {
			return pass, from, true
		}
	}
	// Asking without a credential is how a guest learns that it needs one.
	if cause != wire.CodeStoreUnavailable && cause != wire.CodeCredentialRequired {
		s.refusals.allow(blamed, now)
	}
	s.config.Logger.Debug("request refused", "from", from, "path", r.URL.Path, "cause", cause)
	refuse(w, cause)
	return pass, from, false
}

// presentedToken refuses what it cannot read, since ignoring that would quietly
// make a guest of a host.
func presentedToken(r *http.Request) (token string, cause wire.Code) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil && strings.Contains(r.URL.RawQuery, "token=") {
		return "", wire.CodeTokenInvalid
	}
	given := query["token"]
	for _, line := range r.Header.Values("Authorization") {
		scheme, value, _ := strings.Cut(line, " ")
		if line != "" && !strings.EqualFold(scheme, "Bearer") {
			return "", wire.CodeTokenInvalid
		}
		given = append(given, value)
	}
	for _, one := range given {
		if one = strings.TrimSpace(one); one != "" && token != "" && one != token {
			return "", wire.CodeTokenInvalid
		}
		token = cmp.Or(token, one)
	}
	return token, ""
}

// guestPass finds the request's cookie for scope.
func (s *Server) guestPass(r *http.Request, scope wire.Scope) (_ reducer.Pass, cause wire.Code) {
	cause = wire.CodeCredentialRequired
	var dead []TokenID // Each costs one look-up, however many cookies name it.
	for _, cookie := range r.Cookies() {
		if !strings.HasPrefix(cookie.Name, wire.CookiePrefix) {
			continue
		}
		if !s.originAllowed(r) {
			return reducer.Pass{}, wire.CodeOriginRefused
		}
		named, pass, ok := s.cookies.open(cookie.Value, s.config.Now())
		if ok && scope != "" && named != scope {
			cause = wire.CodeWrongRoom
			continue
		}
		cause = wire.CodeCookieInvalid
		if !ok || s.withdrawn(named, pass) || slices.Contains(dead, pass.Token) {
			continue
		}
		if verdict := s.verdict(r.Context(), pass.Token); verdict == "" || verdict == wire.CodeStoreUnavailable {
			return pass, verdict
		}
		dead = append(dead, pass.Token)
	}
	return reducer.Pass{}, cause
}

func (s *Server) withdrawn(scope wire.Scope, pass reducer.Pass) bool {
	s.mu.Lock()
	room := s.rooms[scope]
	s.mu.Unlock()
	return room != nil && room.withdrawn(pass)
}

// originAllowed reports whether a request may use cookies. Only browsers attach
// them on a page's behalf, and those always name the page's origin.
func (s *Server) originAllowed(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if s.config.Private == nil || origin == "" || slices.Contains(s.config.Private.Origins, origin) {
		return true
	}
	return strings.EqualFold(origin, "https://"+r.Host) || r.TLS == nil && strings.EqualFold(origin, "http://"+r.Host)
}
