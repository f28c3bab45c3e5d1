package netguard_test

import (
	"errors"
	"net/url"
	"testing"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/network"
)

// This test makes clients and sends nothing with them.
func TestPageJudgesTheURL(t *testing.T) {
	for text, want := range map[string]error{
		"wss://signal.test":     nil,
		"wss://1.signal.test":   nil,
		"ws://localhost":        nil,
		"ws://LocalHost.":       nil,
		"ws://game.localhost":   nil,
		"ws://10.0.0.1":         nil,
		"ws://signal.test":      network.ErrPlaintext,
		"ws://203.0.113.7":      network.ErrPlaintext,
		"wss://169.254.169.254": network.ErrForbidden,
		"wss://169.254.43518.":  network.ErrForbidden,
		"wss://2852039166":      network.ErrForbidden,
		"wss://0XA9FEA9FE":      network.ErrForbidden,
	} {
		target, err := url.Parse(text)
		check(t, err)
		if _, err := netguard.New(network.Config{Stack: &recorder{}}).HTTPClient(target); !errors.Is(err, want) {
			t.Errorf("%s: error = %v, want %v", text, err, want)
		}
	}
}
