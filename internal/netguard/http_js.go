package netguard

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/roomlink/roomlink/network"
)

// endsInNumber matches the hosts that a browser reads as an IPv4 address, in
// spellings such as 2130706433 or 0x7f.1.
var endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)

// CheckHost is Check for a host that the browser will resolve. A page sees no
// DNS answers, so only a literal address is judged, and every name but
// localhost counts as public.
func (g Guard) CheckHost(host string, plaintext bool) error {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		host = "127.0.0.1"
	}
	switch addr, err := netip.ParseAddr(host); {
	case err == nil:
		return g.Check(addr, plaintext)
	case endsInNumber.MatchString(host):
		return fmt.Errorf("%w: write %s as four decimal numbers", network.ErrForbidden, host)
	case g.config.Loopback:
		return network.ErrForbidden
	case plaintext && !g.config.AllowPublicPlaintext:
		return network.ErrPlaintext
	}
	return nil
}

// HTTPClient returns a client for one request to target.
func (g Guard) HTTPClient(target *url.URL) (*http.Client, error) {
	if err := g.CheckHost(target.Hostname(), isPlaintext(target)); err != nil {
		return nil, err
	}
	return &http.Client{Transport: fetchWithoutRedirects{}}, nil
}

type fetchWithoutRedirects struct{}

func (fetchWithoutRedirects) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("js.fetch:redirect", "error")
	return http.DefaultTransport.RoundTrip(request)
}
