package server

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/server/internal/reducer"
)

// Whatever a client writes in X-Forwarded-For, it is counted as what the proxy appends.
func FuzzForwardedFor(f *testing.F) {
	f.Add("10.0.0.2, [2001:db8::1]:80")
	f.Add("fe80::1%eth0,")
	f.Fuzz(func(t *testing.T, claimed string) {
		from := func(config Config, header string) netip.Prefix {
			return clientAddress(&http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{"X-Forwarded-For": {header}}}, &config)
		}
		for _, config := range []Config{{TrustProxy: true}, {Proxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}} {
			if got := from(config, claimed+", 192.0.2.9"); got.String() != "192.0.2.9/32" {
				t.Errorf("counted as %v", got)
			}
			if got := from(config, claimed); got != got.Masked() || got.Bits() != min(got.Addr().BitLen(), 64) {
				t.Errorf("%v is no subscriber", got)
			}
		}
	})
}

// A request that gives a token is taken for that token or refused, and never for a guest.
func FuzzPresentedToken(f *testing.F) {
	f.Add("room=a&token=+good", "bearer good")
	f.Add("token=%zz;", "")
	f.Add("token=", "Basic other")
	f.Fuzz(func(t *testing.T, query, line string) {
		for _, request := range []*http.Request{
			{URL: &url.URL{RawQuery: query}, Header: http.Header{"Authorization": {line, "Bearer good"}}},
			{URL: &url.URL{RawQuery: query + "&token=good"}, Header: http.Header{"Authorization": {line}}},
		} {
			if token, cause := presentedToken(request); (token == "good") == (cause != "") {
				t.Errorf("got %q, %q", token, cause)
			}
		}
	})
}

// A cookie opens as it was set or not at all, whatever is put into it.
func FuzzCookie(f *testing.F) {
	f.Add(string(testScope), uint8(0), "")
	f.Add("", uint8(40), "AAAA")
	jar, now := newCookies([]byte("secret")), time.UnixMilli(1_700_000_000_000)
	pass := reducer.Pass{Token: TokenID{1}, Guest: true, Code: testTicket.Key(testScope), Expires: now.Add(time.Hour)}
	f.Fuzz(func(t *testing.T, scope string, at uint8, inserted string) {
		reply := httptest.NewRecorder()
		jar.set(reply, &http.Request{}, Scope(scope), pass, now)
		value := must(http.ParseSetCookie(reply.Header().Get("Set-Cookie"))).Value
		cut := min(int(at), len(value))
		named, got, ok := jar.open(value[:cut]+inserted+value[cut:], now)
		if ok && (named != Scope(scope) || got != pass) || !ok && inserted == "" {
			t.Errorf("opened as %q, %+v, %v", named, got, ok)
		}
		if _, _, ok := jar.open(inserted, now); ok {
			t.Error("a made-up cookie opened")
		}
	})
}

// A lifetime that is accepted ends in the future, without overflow.
func FuzzIssueRequest(f *testing.F) {
	f.Add(`{"name":"ci","ttlSec":61}`)
	f.Add(`{"name":"` + strings.Repeat("a", maxNameBytes) + `","ttlSec":9223372037}`)
	f.Fuzz(func(t *testing.T, body string) {
		request, ok := parseIssueRequest([]byte(body))
		ttl := time.Duration(request.TTLSec) * time.Second
		if ok && (ttl < 0 || int64(ttl/time.Second) != request.TTLSec || len(request.Name) > maxNameBytes) {
			t.Errorf("accepted %+v", request)
		}
	})
}
