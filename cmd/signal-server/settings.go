package main

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/setting"
	"github.com/roomlink/roomlink/server"
)

// settings is the flags and the environment, checked.
type settings struct {
	listen  string
	server  server.Config
	gossip  gossipSettings
	private privateSettings
	turn    turnSettings
}

// readSettings reports every wrong setting at once, each by its name.
func readSettings(given flags, getenv func(string) string, log *slog.Logger) (settings, error) {
	env := &environment{get: getenv}
	s := settings{
		listen:  env.listenAddress(given.Listen),
		gossip:  env.gossip(given.Gossip),
		turn:    env.turn(given.TURN),
		private: env.private(given.Private),
		server: server.Config{
			RateLimitPerMin: env.number("RATE_LIMIT_PER_MIN", 0, 1, math.MaxInt32),
			PeerTimeout:     time.Duration(env.number("PEER_TIMEOUT_MS", 0, 1, math.MaxInt32)) * time.Millisecond,
			TrustProxy:      env.boolean("TRUST_PROXY"),
			TURNSecret:      env.secret("TURN_SHARED_SECRET"),
			TURNURLs:        env.turnURLs("TURN_URLS", log),
			Logger:          log,
		},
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

func (e *environment) reject(name, value, want string) {
	e.err = errors.Join(e.err, fmt.Errorf("%s is %q: want %s", name, value, want))
}

func (e *environment) listenAddress(flag string) string {
	if paste.Trim(flag) == "" {
		return ":" + strconv.Itoa(e.number("PORT", 8080, 0, math.MaxUint16))
	}
	return e.hostPort("--listen", flag, 8080)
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
	e.err = errors.Join(e.err, err)
	return n
}

func (e *environment) boolean(name string) bool {
	switch text := paste.Trim(e.get(name)); strings.ToLower(text) {
	case "1", "true", "yes", "on":
		return true
	case "", "0", "false", "no", "off":
	default:
		e.reject(name, text, "true or false (or 1, 0, yes, no, on, off)")
	}
	return false
}

func (e *environment) secret(name string) string { return setting.Secret(e.get(name)) }

func (e *environment) turnURLs(name string, log *slog.Logger) []string {
	urls, skipped, err := setting.TURNURLs(name, e.get(name))
	for _, place := range skipped {
		log.Warn("ignoring an entry that is no turn: or turns: URL", "setting", name, "entry", place)
	}
	e.err = errors.Join(e.err, err)
	return urls
}
