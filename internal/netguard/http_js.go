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

// HTTPClient returns a client for one request to target. A page sees no DNS
// answers, so only a literal address is judged, and every name but localhost
// counts as public.
func (g Guard) HTTPClient(target *url.URL) (*http.Client, error) {
	host := strings.ToLower(strings.TrimSuffix(target.Hostname(), "."))
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		host = "127.0.0.1"
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		if err := g.Check(addr, isPlaintext(target)); err != nil {
			return nil, err
		}
	} else if endsInNumber.MatchString(host) {
		return nil, fmt.Errorf("%w: write %s as four decimal numbers", network.ErrForbidden, host)
	} else if g.config.Loopback {
		return nil, network.ErrForbidden
	} else if isPlaintext(target) && !g.config.AllowPublicPlaintext {
		return nil, network.ErrPlaintext
	}
	return &http.Client{Transport: fetchWithoutRedirects{}}, nil
}

type fetchWithoutRedirects struct{}

func (fetchWithoutRedirects) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("js.fetch:redirect", "error")
	return http.DefaultTransport.RoundTrip(request)
}
