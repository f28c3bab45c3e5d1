package server

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// cookies makes and reads guest cookies. A cookie is sealed rather than only
// signed, because it holds the id of the host's token.
type cookies struct{ aead cipher.AEAD }

// cookieHead is a cookie's contents up to its scope.
type cookieHead struct {
	Token   wire.TokenID
	Code    wire.CodeKey
	Expires int64 // Unix milliseconds.
}

func newCookies(secret []byte) cookies {
	key := sha256.Sum256(append([]byte("roomlink cookie 1 "), secret...))
	// These fail only for a wrong key size, or a cipher other than AES.
	block, _ := aes.NewCipher(key[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return cookies{aead}
}

// cookieName differs by scope, so that a page can be in several rooms.
func cookieName(scope wire.Scope) string {
	sum := sha256.Sum256([]byte(scope))
	return wire.CookiePrefix + hex.EncodeToString(sum[:8])
}

func (c cookies) set(w http.ResponseWriter, r *http.Request, scope wire.Scope, pass reducer.Pass, now time.Time) {
	head, _ := binary.Append(nil, binary.BigEndian, cookieHead{pass.Token, pass.Code, pass.Expires.UnixMilli()}) // Its size is fixed.
	cookie := &http.Cookie{
		Name: cookieName(scope), Value: base64.RawURLEncoding.EncodeToString(c.aead.Seal(nil, nil, append(head, scope...), nil)),
		Path: "/", MaxAge: int(pass.Expires.Sub(now)/time.Second) + 1, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
	// A page on another site needs all three, and browsers take them only over
	// TLS. Behind a proxy, the sign of TLS is a page that could use nothing else.
	if r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://") {
		cookie.Secure, cookie.SameSite, cookie.Partitioned = true, http.SameSiteNoneMode, true
	}
	http.SetCookie(w, cookie)
}

func (c cookies) open(value string, now time.Time) (scope wire.Scope, pass reducer.Pass, ok bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(value)
	if err != nil {
		return "", pass, false
	}
	plain, err := c.aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return "", pass, false
	}
	var head cookieHead
	n, err := binary.Decode(plain, binary.BigEndian, &head)
	pass = reducer.Pass{Token: head.Token, Guest: true, Code: head.Code, Expires: time.UnixMilli(head.Expires)}
	return wire.Scope(plain[n:]), pass, err == nil && now.Before(pass.Expires)
}
