package netguard_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/network"
)

func TestDialAppliesEachRuleBeforeDialing(t *testing.T) {
	dialed, forbidden := errRecorded, network.ErrForbidden
	for name, test := range map[string]struct {
		config                    network.Config
		plaintext, publicOnly     bool
		loopback, private, public error
	}{
		"encrypted":         {loopback: dialed, private: dialed, public: dialed},
		"plaintext":         {plaintext: true, loopback: dialed, private: dialed, public: network.ErrPlaintext},
		"plaintext allowed": {config: network.Config{AllowPublicPlaintext: true}, plaintext: true, loopback: dialed, private: dialed, public: dialed},
		"confined":          {config: network.Config{Loopback: true}, loopback: dialed, private: forbidden, public: forbidden},
		"confined, plaintext allowed": {
			config: network.Config{Loopback: true, AllowPublicPlaintext: true}, plaintext: true,
			loopback: dialed, private: forbidden, public: forbidden,
		},
		"public only": {publicOnly: true, loopback: forbidden, private: forbidden, public: dialed},
	} {
		t.Run(name, func(t *testing.T) {
			outcomes := map[netguard.Class]error{
				netguard.Forbidden: forbidden, netguard.Loopback: test.loopback,
				netguard.Private: test.private, netguard.Public: test.public,
			}
			for text, class := range allForms() {
				var dials []string
				if errors.Is(outcomes[class], dialed) {
					dials = append(dials, netip.AddrPortFrom(netip.MustParseAddr(text).Unmap(), 443).String())
				}
				for host, lookups := range map[string]int{text: 0, "signal.test": 1} {
					stack := answering(text)
					test.config.Stack = stack
					guard := netguard.New(test.config)
					if test.publicOnly {
						guard = guard.PublicOnly()
					}
					if _, err := guard.Dial(t.Context(), net.JoinHostPort(host, "443"), test.plaintext); !errors.Is(err, outcomes[class]) {
						t.Errorf("%s as %s: error = %v, want %v", text, host, err, outcomes[class])
					}
					stack.want(t, lookups, dials...)
				}
			}
		})
	}
}

func TestDialTriesOnlyTheAllowedAddressesOfOneAnswer(t *testing.T) {
	stack := &recorder{answers: [][]string{
		{"169.254.169.254", "10.0.0.1", "203.0.113.7", "::1"},
		{"169.254.169.254"},
	}}
	_, err := netguard.New(network.Config{Stack: stack}).Dial(t.Context(), "signal.test:80", true)
	wantError(t, err, errRecorded)
	stack.want(t, 1, "10.0.0.1:80", "[::1]:80")
}

func TestResolveBoundsALongAnswer(t *testing.T) {
	var many []string
	for i := range 100 {
		many = append(many, fmt.Sprint("10.0.0.", i))
	}
	addrs, err := netguard.New(network.Config{Stack: answering(many...)}).Resolve(t.Context(), "signal.test", false)
	if len(addrs) != 8 || err != nil {
		t.Errorf("got %v, %v, want eight addresses", addrs, err)
	}
}

func TestDialReportsAMissingName(t *testing.T) {
	for _, stack := range []*recorder{{}, answering()} {
		_, err := netguard.New(network.Config{Stack: stack}).Dial(t.Context(), "signal.test:80", false)
		if missing, ok := errors.AsType[*net.DNSError](err); !ok || !missing.IsNotFound {
			t.Errorf("error = %v, want a name that is not found", err)
		}
		stack.want(t, 1)
	}
}

func TestDialRefusesAMalformedAddress(t *testing.T) {
	for _, address := range []string{"", "signal.test", "signal.test:http", "signal.test:65536", "signal.test:-1", "::1:80"} {
		stack := answering("10.0.0.1")
		if _, err := netguard.New(network.Config{Stack: stack}).Dial(t.Context(), address, false); err == nil {
			t.Errorf("%q was accepted", address)
		}
		stack.want(t, 0)
	}
}

func TestTLSConfigIsACopy(t *testing.T) {
	shared := &tls.Config{MinVersion: tls.VersionTLS13}
	guard := netguard.New(network.Config{Stack: &recorder{}, TLS: shared})
	if got := guard.TLSConfig("signal.test"); got.ServerName != "signal.test" || got.MinVersion != tls.VersionTLS13 || shared.ServerName != "" {
		t.Errorf("got name %q and version %x, and the original is named %q", got.ServerName, got.MinVersion, shared.ServerName)
	}
	shared.ServerName = "pinned.test"
	if got := guard.TLSConfig("signal.test").ServerName; got != "pinned.test" {
		t.Errorf("got name %q, want the configured one", got)
	}
}
