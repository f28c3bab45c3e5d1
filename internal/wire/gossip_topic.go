package wire

import (
	"encoding/binary"
	"errors"
	"regexp"
	"strings"

	"github.com/mr-tron/base58"
)

// Root names a gossip network. All of its topics start with it.
type Root string

// DefaultRoot is roomlink's own network.
const DefaultRoot Root = "/roomlink"

const (
	open4wdPrefix     = "/open4wd/"
	open4wdMaxPlayers = 8
	ledgerPrefix      = "/orbitdb/"
	maxRootBytes      = 128
	scopeInfix        = "/signaling/v1/"
)

var rootPattern = regexp.MustCompile(`^(/[A-Za-z0-9._-]+)+$`)

// ParseRoot accepts a root such as "/my-game", or the address of an open-4wd
// ledger, "/orbitdb/<chain id>", which stands for "/open4wd/<chain id>".
func ParseRoot(text string) (Root, error) {
	if len(text) > maxRootBytes || !rootPattern.MatchString(text) {
		return "", errors.New(`a topic root looks like "/my-game": at most 128 letters, digits and "._-/", with a slash first and none last`)
	}
	chain, isLedger := strings.CutPrefix(text, ledgerPrefix)
	if !isLedger {
		return Root(text), nil
	}
	if !isChainID(chain) {
		return "", errors.New("a ledger address ends in a version 1 CID in base58btc")
	}
	return Root(open4wdPrefix + chain), nil
}

func isChainID(text string) bool {
	digits, isBase58 := strings.CutPrefix(text, "z")
	rest, err := base58.Decode(digits)
	if !isBase58 || err != nil {
		return false
	}
	var header [4]uint64 // Version, codec, hash function, digest length.
	for i := range header {
		value, size := binary.Uvarint(rest)
		if size <= 0 {
			return false
		}
		header[i], rest = value, rest[size:]
	}
	return header[0] == 1 && header[3] == uint64(len(rest))
}

// RoomsTopic carries announcements, closes and presences.
func (r Root) RoomsTopic() string { return string(r) + "/rooms/v1" }

// ScopeTopic carries one scope's signals.
func (r Root) ScopeTopic(scope Scope) string { return string(r) + scopeInfix + string(scope) }

// ScopeOf reverses ScopeTopic. It reports false for any other topic.
func (r Root) ScopeOf(topic string) (Scope, bool) {
	scope, ok := strings.CutPrefix(topic, string(r)+scopeInfix)
	if !ok || !Scope(scope).Valid() {
		return "", false
	}
	return Scope(scope), true
}

// MaxPlayers is the most seats that a room may announce under this root.
func (r Root) MaxPlayers() int {
	if strings.HasPrefix(string(r), open4wdPrefix) {
		return open4wdMaxPlayers
	}
	return MaxPeers
}
