package session

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
)

const maxServerURLBytes = 2048

var errLongServer = fmt.Errorf("%w: longer than %d bytes", ErrInvalidServer, maxServerURLBytes)

// Server is the address of a signaling server, from ParseServer. Values compare with ==.
type Server struct {
	endpoint url.URL
}

// ParseServer accepts a server as people write it: wss://host/ws, wss://host,
// https://host, their plaintext forms, or a bare host[:port], which means
// plaintext only for localhost and private addresses.
func ParseServer(text string) (Server, error) {
	text = paste.Trim(text)
	if len(text) > maxServerURLBytes {
		return Server{}, errLongServer
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	parsed, err := url.Parse(text)
	if err != nil {
		// The parser's message quotes the text, which may hold a secret.
		return Server{}, fmt.Errorf("%w: write it as wss://host or wss://host:port", ErrInvalidServer)
	}
	parsed.Host = strings.ToLower(parsed.Host)
	switch parsed.Scheme {
	case "wss", "https":
		parsed.Scheme = "wss"
	case "ws", "http":
		parsed.Scheme = "ws"
	case "":
		parsed.Scheme = defaultScheme(parsed.Hostname())
	default:
		return Server{}, fmt.Errorf("%w: scheme %q is none of wss, https, ws and http", ErrInvalidServer, parsed.Scheme)
	}
	if parsed.Hostname() == "" || paste.Printable(parsed.Host) != parsed.Host {
		return Server{}, fmt.Errorf("%w: it names no host, as wss://host does", ErrInvalidServer)
	}
	if port, err := strconv.ParseUint(cmp.Or(parsed.Port(), "1"), 10, 16); err != nil || port == 0 {
		return Server{}, fmt.Errorf("%w: port %s is not between 1 and 65535", ErrInvalidServer, parsed.Port())
	}
	if parsed.User != nil {
		return Server{}, fmt.Errorf("%w: remove the user name and password before the @", ErrInvalidServer)
	}
	path := strings.TrimRight(parsed.Path, "/")
	if last := max(0, len(path)-len("/ws")); strings.EqualFold(path[last:], "/ws") {
		path = path[:last]
	}
	server := Server{url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: path + "/ws", RawQuery: parsed.RawQuery}}
	if len(server.String()) > maxServerURLBytes { // Others read this form from invites.
		return Server{}, errLongServer
	}
	return server, nil
}

func defaultScheme(host string) string {
	addr, err := netip.ParseAddr(host)
	if host == "localhost" || err == nil && netguard.Classify(addr) != netguard.Public {
		return "ws"
	}
	return "wss"
}

// String returns the WebSocket URL without its query, which may hold a secret.
func (s Server) String() string { return netguard.Redact(&s.endpoint) }

// GoString keeps the query out of %#v.
func (s Server) GoString() string { return s.String() }

// Origin returns the server's HTTP origin, as in https://host:port.
func (s Server) Origin() *url.URL {
	return &url.URL{Scheme: strings.Replace(s.endpoint.Scheme, "ws", "http", 1), Host: s.endpoint.Host}
}

func (s Server) roomURL(scope Scope) *url.URL {
	target := s.endpoint
	query := target.Query()
	query.Set("room", string(scope))
	target.RawQuery = query.Encode()
	return &target
}

// SplitToken returns the server without a token in its query, and that token.
func (s Server) SplitToken() (_ Server, token string) {
	if query := s.endpoint.Query(); query.Has("token") {
		token = query.Get("token")
		query.Del("token")
		s.endpoint.RawQuery = query.Encode()
	}
	return s, token
}
