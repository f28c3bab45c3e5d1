// Package setting reads the values of a server's settings, as operators paste
// them. Where a function takes the setting's name, its errors give that, and an
// empty value counts as unset.
package setting

import (
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/wire"
)

// Number reads a whole number from least to most.
func Number(name, text string, unset, least, most int) (int, error) {
	if text = paste.Trim(text); text == "" {
		return unset, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return n, fmt.Errorf("%s is %q: want a whole number from %d to %d", name, text, least, most)
	}
	return n, nil
}

// Secret removes only spaces and one matching pair of quotes, since any other
// character may belong to the secret.
func Secret(text string) string {
	text = strings.TrimSpace(text)
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}

// TURNURLs reads a list with commas. Skipped holds the places, from one, of
// entries of another scheme. The error quotes no entry, which might hold a password.
func TURNURLs(name, text string) (urls []string, skipped []int, err error) {
	if text = paste.Trim(text); text == "" {
		return nil, nil, nil
	}
	for i, entry := range strings.Split(text, ",") {
		entry = paste.Trim(entry)
		scheme, rest, _ := strings.Cut(entry, ":")
		if scheme = strings.ToLower(scheme); scheme == "turn" || scheme == "turns" {
			urls = append(urls, scheme+":"+rest)
		} else if entry != "" {
			skipped = append(skipped, i+1)
		}
	}
	if wire.CheckTURNURLs(urls) != nil {
		err = fmt.Errorf("%s: want 1 to 16 URLs such as turn:host:3478 or turns:host:5349, separated by commas", name)
	}
	return urls, skipped, err
}

// Origin returns a page's origin as a browser would send it.
func Origin(text string) (string, error) {
	parsed, err := url.Parse(strings.TrimSuffix(strings.ToLower(paste.Trim(text)), "/"))
	if err == nil && parsed.Hostname() != "" && !strings.Contains(parsed.Host, "*") && parsed.String() == parsed.Scheme+"://"+parsed.Host {
		if port, ok := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]; ok {
			return strings.TrimSuffix(parsed.String(), port), nil
		}
	}
	return "", fmt.Errorf("%q is no origin: write one such as https://game.example, without a path or a wildcard", text)
}

// Prefix reads a range of addresses. A lone address is a range of one.
func Prefix(text string) (netip.Prefix, error) {
	text = strings.Trim(paste.Trim(text), "[]")
	prefix, err := netip.ParsePrefix(text)
	if addr, notAlone := netip.ParseAddr(text); notAlone == nil {
		prefix, err = netip.PrefixFrom(addr, addr.BitLen()), nil
	}
	return unmap(prefix), err
}

// BannedRange returns what a ban on prefix covers: of IPv6, at least the /64.
func BannedRange(prefix netip.Prefix) netip.Prefix {
	prefix = unmap(prefix)
	banned, _ := prefix.Addr().Prefix(min(prefix.Bits(), 64)) // It is zero for an invalid range.
	return banned
}

// unmap returns a range of IPv4-mapped addresses as IPv4.
func unmap(prefix netip.Prefix) netip.Prefix {
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		return netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix
}
