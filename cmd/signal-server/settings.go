package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/setting"
	"github.com/roomlink/roomlink/server"
)

const (
	// defaultDrain has a restarted server back for its clients' third try.
	defaultDrain = 2 * time.Second
	maxDrain     = 24 * time.Hour

	defaultPerAddress = 1024
)

// settings is the flags and the environment, checked.
type settings struct {
	listen, adminListen string
	stateDir            string
	drain               time.Duration
	certificates        certificates // Nil without TLS.
	shardCheck          *url.URL

	server  server.Config
	gossip  gossipSettings
	private privateSettings
	turn    turnSettings
}

// readSettings reports every wrong setting at once, each by its name.
func readSettings(given flags, getenv func(string) string, log *slog.Logger) (settings, error) {
	env := &environment{get: getenv}
	s := settings{
		drain:      env.drain(given.Drain),
		shardCheck: env.shardCheck(given.ShardCheck),
		gossip:     env.gossip(given.Gossip),
		private:    env.private(given.Private),
		server: server.Config{
			RateLimitPerMin: env.number("RATE_LIMIT_PER_MIN", 0, 1, math.MaxInt32),
			PeerTimeout:     time.Duration(env.number("PEER_TIMEOUT_MS", 0, 1, math.MaxInt32)) * time.Millisecond,
			MaxConnections:  env.parseNumber("--max-connections", given.MaxConnections, 0, 1, math.MaxInt32),
			MaxPerAddress:   env.parseNumber("--max-per-address", given.MaxPerAddress, defaultPerAddress, 1, math.MaxInt32),
			TURNSecret:      setting.Secret(getenv("TURN_SHARED_SECRET")),
			TURNURLs:        env.turnURLs("TURN_URLS", log),
			Logger:          log,
		},
	}
	s.server.TrustProxy, s.server.Proxies = env.proxies("TRUST_PROXY")
	s.stateDir = env.stateDir(given.State, s.private.dir)
	s.certificates = env.certificates(given.TLS, s.stateDir, log)
	s.listen = env.listenAddress(given.Listen, s.certificates != nil)
	s.turn = env.turn(given.TURN, s.certificates, log)
	if admin := env.admin(given.AdminListen); admin != "" {
		s.adminListen = env.hostPort("--admin-listen or ADMIN_LISTEN", admin, 9090)
	}
	if env.err == nil && s.turn.listen == "" && (s.server.TURNSecret == "") != (len(s.server.TURNURLs) == 0) {
		log.Warn("no TURN tokens are offered: they need both TURN_SHARED_SECRET and TURN_URLS")
	}
	return s, env.err
}

// environment reads variables and collects what is wrong with them. An empty
// variable counts as unset.
type environment struct {
	get func(string) string
	err error
}

// fail notes err, unless it is nil.
func (e *environment) fail(err error) { e.err = errors.Join(e.err, err) }

func (e *environment) reject(name, value, want string) {
	e.fail(fmt.Errorf("%s is %q: want %s", name, value, want))
}

func (e *environment) listenAddress(flag string, secured bool) string {
	port := 8080
	if secured {
		port = 443
	}
	if paste.Trim(flag) == "" {
		return ":" + strconv.Itoa(e.number("PORT", port, 0, math.MaxUint16))
	}
	return e.hostPort("--listen", flag, port)
}

func (e *environment) admin(flag string) string {
	return cmp.Or(paste.Trim(flag), paste.Trim(e.get("ADMIN_LISTEN")))
}

func (e *environment) drain(flag string) time.Duration {
	drain, err := time.ParseDuration(cmp.Or(paste.Word(flag), defaultDrain.String()))
	if err != nil || drain < 0 || drain > maxDrain {
		e.reject("--drain", flag, "a duration such as 30s, of at most 24h")
	}
	return drain
}

func (e *environment) hostPort(name, text string, usualPort int) string {
	address := paste.Trim(text)
	_, port, splitErr := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); splitErr != nil || err != nil {
		e.reject(name, address, fmt.Sprintf("host:port, such as 127.0.0.1:%d, or :%[1]d for every interface", usualPort))
	}
	return address
}

func (e *environment) number(name string, unset, least, most int) int {
	return e.parseNumber(name, e.get(name), unset, least, most)
}

func (e *environment) parseNumber(name, text string, unset, least, most int) int {
	n, err := setting.Number(name, text, unset, least, most)
	e.fail(err)
	return n
}

// proxies reads a switch, which trusts whoever connects, or a list of ranges.
func (e *environment) proxies(name string) (nearest bool, listed []netip.Prefix) {
	text := paste.Trim(e.get(name))
	switch strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true, nil
	case "", "0", "false", "no", "off":
		return false, nil
	}
	for entry := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		prefix, err := setting.Prefix(entry)
		if err != nil || prefix.Bits() == 0 { // Trusting every hop would trust the client.
			e.reject(name, text, "true or false (or 1, 0, yes, no, on, off), or the proxies' own addresses, as in 127.0.0.1,10.0.0.0/8")
			break
		}
		listed = append(listed, prefix)
	}
	return false, listed
}

func (e *environment) turnURLs(name string, log *slog.Logger) []string {
	urls, skipped, err := setting.TURNURLs(name, e.get(name))
	for _, place := range skipped {
		log.Warn("ignoring an entry that is no turn: or turns: URL", "setting", name, "entry", place)
	}
	e.fail(err)
	return urls
}

var hostName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)

func cleanHost(text string) string { return strings.TrimSuffix(strings.ToLower(paste.Trim(text)), ".") }
