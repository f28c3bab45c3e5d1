package netguard

import (
	"cmp"
	"errors"
	"net"
	"net/url"
)

// Redact returns target without the parts that may hold a secret: user
// information, query and fragment.
func Redact(target *url.URL) string {
	return (&url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path}).String()
}

// WithoutURL returns the cause inside err's url.Error, which would otherwise
// print the whole URL. Other errors are returned as they are.
func WithoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return WithoutURL(withURL.Err)
	}
	return err
}

// HostPort returns where a URL leads, with its scheme's port if it names none.
func HostPort(target *url.URL) string {
	port := "443"
	if isPlaintext(target) {
		port = "80"
	}
	return net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port))
}

func isPlaintext(target *url.URL) bool { return target.Scheme != "wss" && target.Scheme != "https" }
