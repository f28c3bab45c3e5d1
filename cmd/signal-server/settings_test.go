package main

import (
	"log/slog"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roomlink/roomlink/server"
)

func TestSettingsAsPeopleTypeThem(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	got, err := readSettings(flags{}, variables{
		"PORT":               ` "9000" `,
		"RATE_LIMIT_PER_MIN": "120\r",
		"PEER_TIMEOUT_MS":    "'3000'",
		"TRUST_PROXY":        " True ",
		"TURN_SHARED_SECRET": ` "<Secret'" `,
		"TURN_URLS":          `" TURN:a.test:3478?transport=udp , stun:a.test,,'turns:b.test'"`,
	}.get, log)
	want := settings{listen: ":9000", drain: defaultDrain, server: server.Config{
		MaxPerAddress:   defaultPerAddress,
		RateLimitPerMin: 120,
		PeerTimeout:     3 * time.Second,
		TrustProxy:      true,
		TURNSecret:      "<Secret'",
		TURNURLs:        []string{"turn:a.test:3478?transport=udp", "turns:b.test"},
		Logger:          log,
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := readSettings(flags{}, variables{"TRUST_PROXY": "FALSE"}.get, log); err != nil || got.listen != ":8080" || got.server.TrustProxy {
		t.Errorf("defaults: got %+v, %v", got, err)
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for name, values := range map[string][]string{
		"PORT":               {"http", "65536", "-1", "80 80"},
		"RATE_LIMIT_PER_MIN": {"0", "1.5", "1,000"},
		"PEER_TIMEOUT_MS":    {"0", "90s", "99999999999999999999"},
		"TRUST_PROXY":        {"maybe", "2", "10.0.0.1, proxy", "0.0.0.0/0"},
		"TURN_URLS":          {"stun:a.test", "user:hunter2@a.test", "turn:", "turn:a.test turn:b.test"},
	} {
		for _, value := range values {
			_, err := readSettings(flags{}, variables{name: value}.get, slog.New(slog.DiscardHandler))
			if err == nil || !strings.HasPrefix(err.Error(), name) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s=%s: %v", name, value, err)
			}
		}
	}
}

func TestOperatingMistakesAreNamed(t *testing.T) {
	const acme = "--state dir --acme-directory https://127.0.0.1:1 --acme-host "
	for args, says := range map[string]string{
		"--max-connections 0":                      "--max-connections",
		"--max-per-address many":                   "--max-per-address",
		"--drain 30":                               "--drain",
		"--drain=-1s":                              "--drain",
		"--log-format xml":                         "--log-format",
		"--admin-listen 9090":                      "--admin-listen",
		"--shard-check 127.0.0.1:8079":             "--shard-check",
		"--shard-check http://me:hunter2@a.test":   "--shard-check",
		"--state one --private other":              "--state",
		"--state main.go":                          "want a directory",
		"--private main.go/dir":                    "want a directory",
		"--tls-cert absent":                        "--tls-cert and --tls-key need each other",
		"--tls-cert absent --tls-key absent":       "--tls-cert and --tls-key: open absent",
		"--acme-host a.test":                       "--state",
		"--state dir --acme-email a@a.test":        "--acme-host",
		acme + "a.test --tls-cert file":            "either",
		acme + "192.0.2.1":                         "--acme-host",
		acme + "localhost":                         "--acme-host",
		acme + "a.test --acme-email me":            "--acme-email",
		acme + "a.test --acme-directory http://ca": "--acme-directory",
		acme + "a.test --turn-listen 127.0.0.1:0 --turn-tls-listen 127.0.0.1:0 --turn-host b.test": "--turn-host",
	} {
		status, output := runBriefly(t, nil, strings.Fields("--listen=127.0.0.1:0 "+args)...)
		if status != exitUsage || !strings.Contains(output, says) || strings.Contains(output, "hunter2") {
			t.Errorf("%s: status %d, output %q", args, status, output)
		}
	}
}

func TestTrustProxyTakesAddresses(t *testing.T) {
	s, err := readSettings(flags{}, variables{"TRUST_PROXY": `" 127.0.0.1, '10.0.0.0/8' [::1]"`}.get, nil)
	want := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	if err != nil || s.server.TrustProxy || !slices.Equal(s.server.Proxies, want) {
		t.Errorf("got %v, %v", s.server.Proxies, err)
	}
}

// FuzzArguments checks what the readers of flags and arguments let through.
func FuzzArguments(f *testing.F) {
	for _, text := range []string{
		"50000 – 50100", "127.0.0.1, 10.0.0.0/8", "[2001:db8::1]", "http://:9090/", " 'RLT_secret'", "abcdef", "123E4567-e89b-42d3-a456-426614174000",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		env := new(environment)
		if first, last := env.portRange("", text); env.err == nil && (first > last || first == 0 && last > 0) {
			t.Errorf("the ports are %d-%d", first, last)
		}
		_, proxies := (&environment{get: variables{"P": text}.get}).proxies("P")
		if slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Bits() < 1 }) {
			t.Errorf("%v would trust the client", proxies)
		}
		// What ban list shows, ban remove takes.
		if banned := parseBanned(text); banned.IsValid() && parseBanned(banned.String()) != banned {
			t.Errorf("%v does not read back", banned)
		}
		if scope := parseScope(text); scope != "" && (parseScope(string(scope)) != scope || len(shardOf(scope)) != 2) {
			t.Errorf("%v does not read back", scope)
		}
		if digits, err := (tokenArgument{text}).digits(); err == nil && !idDigits.MatchString(digits) {
			t.Errorf("the token's digits are %q", digits)
		}
		if target, err := adminURL(text, roomsPath); err == nil {
			if sent, err := url.Parse(target.String()); err == nil && (sent.Path != roomsPath || sent.User != nil || sent.RawQuery != "") {
				t.Errorf("the admin address is %v", sent)
			}
		}
	})
}
