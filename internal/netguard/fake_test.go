package netguard_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/network"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("runtime.handleEvent")) // js/wasm's event loop
}

var errRecorded = errors.New("dial recorded")

// recorder is a stack that notes what it is asked for and reaches nothing.
type recorder struct {
	network.Stack
	// answers are given to successive lookups, of whatever name.
	answers [][]string

	mu      sync.Mutex
	lookups int
	dials   []string
}

func answering(addrs ...string) *recorder { return &recorder{answers: [][]string{addrs}} }

func (r *recorder) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lookups++; r.lookups > len(r.answers) {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	var addrs []netip.Addr
	for _, text := range r.answers[r.lookups-1] {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

func (r *recorder) DialContext(_ context.Context, _, address string) (net.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dials = append(r.dials, address)
	return nil, errRecorded
}

func (r *recorder) want(t *testing.T, lookups int, dials ...string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lookups != lookups || !slices.Equal(r.dials, dials) {
		t.Errorf("made %d lookups and dialed %v, want %d and %v", r.lookups, r.dials, lookups, dials)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("error = %v, want %v", got, want)
	}
}
