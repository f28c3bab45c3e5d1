package netguard

import (
	"net/http"
	"net/netip"
	"net/url"

	"github.com/roomlink/roomlink/network"
)

// HTTPClient returns a client for one request to target. A page sees no DNS
// answers, so only a literal address is judged, and every name but localhost
// counts as public.
func (g Guard) HTTPClient(target *url.URL) (*http.Client, error) {
	host := target.Hostname()
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		if err := g.Check(addr, isPlaintext(target)); err != nil {
			return nil, err
		}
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
