// Package ice holds the STUN and TURN servers that a connection may use, as
// immutable snapshots.
//
// A snapshot has three sources and no others: the player's settings, the token
// of the selected signaling server, and an accepted invite. There is no
// built-in or fallback server, so an empty snapshot contacts nobody.
package ice

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/pion/stun/v4"
	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/internal/paste"
)

const (
	// maxServers bounds each source of a snapshot.
	maxServers  = 16
	maxURLBytes = 512
)

// urlShape is checked before pion's parser, which recurses without end on
// text such as stun:[::1]x.
var urlShape = regexp.MustCompile(`^(stun|turn)s?:([\w.-]+|\[[[:xdigit:]:.]+\])(:\d+)?(\?transport=(udp|tcp))?$`)

// ErrInvalidServer reports a STUN or TURN server that cannot be used as written.
var ErrInvalidServer = errors.New("invalid ICE server")

// Server is one STUN or TURN server. Printing or logging it shows only its URL.
type Server struct {
	// URL is stun:host[:port], turn:host[:port][?transport=udp|tcp] or turns:host[:port].
	URL string
	// Username and Credential are required for TURN.
	Username, Credential string
}

// ParseServer reads a server as people write it. A TURN server carries its
// credentials as turn:username:credential@host.
func ParseServer(text string) (Server, error) {
	scheme, rest, _ := strings.Cut(paste.Trim(text), ":")
	rest = strings.TrimPrefix(rest, "//")
	var server Server
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		// Time-limited usernames hold a colon; their credentials do not.
		if colon := strings.LastIndexByte(rest[:at], ':'); colon >= 0 {
			server.Username, server.Credential = rest[:colon], rest[colon+1:at]
		}
		rest = rest[at+1:]
	}
	server.URL = strings.ToLower(scheme + ":" + strings.TrimSuffix(rest, "/"))
	return server, server.validate()
}

func (s Server) validate() error {
	var uri *stun.URI
	if len(s.URL) <= maxURLBytes && urlShape.MatchString(s.URL) {
		uri, _ = stun.ParseURI(s.URL) // It is nil on failure.
	}
	switch {
	case uri == nil || uri.Port < 1 || uri.Port > math.MaxUint16:
		// The text is left out, because a mistyped URL may hold a credential.
		return fmt.Errorf("%w: write it as stun:host:port or turn:username:credential@host:port", ErrInvalidServer)
	case uri.Scheme == stun.SchemeTypeSTUNS || uri.Scheme == stun.SchemeTypeTURNS && uri.Proto == stun.ProtoTypeUDP:
		return fmt.Errorf("%w: %s: only stun, turn and turns over TCP are supported", ErrInvalidServer, s.URL)
	case s.IsRelay() && (s.Username == "" || s.Credential == ""):
		return fmt.Errorf("%w: %s needs a username and a credential", ErrInvalidServer, s.URL)
	}
	return nil
}

// IsRelay reports whether s is a TURN server.
func (s Server) IsRelay() bool { return strings.HasPrefix(s.URL, "turn") }

// Format prints the URL alone, whatever the verb.
func (s Server) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, s.URL) }

// LogValue logs the URL alone.
func (s Server) LogValue() slog.Value { return slog.StringValue(s.URL) }

// MarshalText writes the URL alone, so that an encoder cannot leak the credential.
func (s Server) MarshalText() ([]byte, error) { return []byte(s.URL), nil }

// Sources are what a snapshot is made of.
type Sources struct {
	// Player holds the servers in the player's own settings.
	Player []Server
	// Token holds the servers in the selected signaling server's TURN token.
	Token []Server
	// Invite holds the STUN URLs of an accepted invite.
	Invite []string
	// RelayOnly hides the player's address from other players.
	RelayOnly bool
}

// Snapshot is an immutable set of servers. The zero Snapshot is empty.
type Snapshot struct {
	// In a closure, where no fmt verb reaches a credential.
	servers   func() []Server
	relayOnly bool
}

// NewSnapshot copies sources, in the order of their fields and without repeats.
// It fails with ErrInvalidServer for a server that ParseServer would refuse, or for
// more than 16 from one source.
func NewSnapshot(sources Sources) (Snapshot, error) {
	var invited, servers []Server
	for _, url := range sources.Invite {
		invited = append(invited, Server{URL: url})
	}
	for _, source := range [][]Server{sources.Player, sources.Token, invited} {
		if len(source) > maxServers {
			return Snapshot{}, fmt.Errorf("%w: more than %d from one source", ErrInvalidServer, maxServers)
		}
		for _, server := range source {
			if err := server.validate(); err != nil {
				return Snapshot{}, err
			}
			if !slices.Contains(servers, server) {
				servers = append(servers, server)
			}
		}
	}
	return Snapshot{servers: func() []Server { return slices.Clone(servers) }, relayOnly: sources.RelayOnly}, nil
}

// Servers returns a copy of the servers.
func (s Snapshot) Servers() []Server {
	if s.servers == nil {
		return nil
	}
	return s.servers()
}

// RelayOnly reports whether direct paths are ruled out.
func (s Snapshot) RelayOnly() bool { return s.relayOnly }

// Configuration returns a fresh configuration for a peer connection.
func (s Snapshot) Configuration() webrtc.Configuration {
	var config webrtc.Configuration
	for _, server := range s.Servers() {
		entry := webrtc.ICEServer{URLs: []string{server.URL}}
		if server.IsRelay() {
			entry.Username, entry.Credential = server.Username, server.Credential
		}
		config.ICEServers = append(config.ICEServers, entry)
	}
	if s.relayOnly {
		config.ICETransportPolicy = webrtc.ICETransportPolicyRelay
	}
	return config
}
