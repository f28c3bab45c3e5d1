// Package turnauth holds the time-limited TURN credentials that the token
// endpoint issues, and that the relay and coturn's use-auth-secret check.
package turnauth

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // These credentials are defined as HMAC-SHA1.
	"encoding/base64"
	"strconv"
	"strings"
	"time"
)

// Username names a holder until a time.
func Username(holder string, expires time.Time) string {
	return strconv.FormatInt(expires.Unix(), 10) + ":" + holder
}

// ParseUsername reverses Username.
func ParseUsername(username string) (holder string, expires time.Time, ok bool) {
	stamp, holder, _ := strings.Cut(username, ":")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	return holder, time.Unix(seconds, 0), err == nil && holder != ""
}

// Credential returns the password that goes with username.
func Credential(secret, username string) string {
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(username))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
