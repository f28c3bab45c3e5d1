// Package setting reads the values of a server's settings, as operators paste
// them. Errors name the setting. An empty value counts as unset.
package setting

import (
	"fmt"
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
