package link

import (
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

var testConfig = Config{Channels: []Channel{{Label: "room"}, {Label: "state", Unreliable: true}}, Notify: func() {}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// withPair runs test with two machines 50 ms apart, in virtual time.
func withPair(t *testing.T, test func(t *testing.T, a, b *Network)) {
	synctest.Test(t, func(t *testing.T) {
		world := simnet.New(simnet.Config{RTT: 50 * time.Millisecond})
		defer world.Close()
		open := func() *Network {
			guard := netguard.New(network.Config{Stack: world.AddHost(simnet.HostConfig{})})
			return must(OpenNetwork(NetworkConfig{Guard: guard, Certificates: new(Certificates), Log: slog.New(slog.DiscardHandler)}))
		}
		a, b := open(), open()
		defer a.Close()
		defer b.Close()
		test(t, a, b)
	})
}

// bare returns a link's description without candidates, and those apart.
func bare(l *Link) (Description, []wire.ICECandidate) {
	description := must(ParseDescription(l.LocalDescription()))
	var candidates []wire.ICECandidate
	for _, text := range description.candidates {
		candidates = append(candidates, wire.ICECandidate{Candidate: text, UsernameFragment: new(description.Ufrag)})
	}
	description.candidates = nil
	return description, candidates
}

func wantDelivery(t *testing.T, from, to *Link) {
	t.Helper()
	got := make(chan string, 1)
	to.Start(func(_ int, messages [][]byte) { got <- string(messages[0]) })
	if err := from.Send(0, []byte("hello")); err != nil {
		t.Fatal(err)
	}
	select {
	case text := <-got:
		if text != "hello" {
			t.Fatalf("got %q", text)
		}
	case <-time.After(300 * time.Millisecond):
		t.Fatal("nothing arrived within six round trips")
	}
}

func TestCandidatesComeEarlyTwiceOrFromAnotherAttempt(t *testing.T) {
	withPair(t, func(t *testing.T, a, b *Network) {
		offerer := must(a.Offer(testConfig))
		defer offerer.Close()
		offer, _ := bare(offerer)
		answerer := must(b.Answer(testConfig, offer))
		defer answerer.Close()
		answer, candidates := bare(answerer)
		useless := []wire.ICECandidate{
			{Candidate: "candidate:1 1 udp 1 198.18.9.9 9 typ host", UsernameFragment: new("earlier")},
			{Candidate: "candidate:1 1 udp 2130706431 0b6a3f0e-52f3-4a8b-9d1e-1c2d3e4f5a6b.local 9 typ host"},
			{Candidate: "garbage"}, {},
		}
		for _, candidate := range slices.Concat(useless, candidates, candidates) {
			offerer.AddCandidate(candidate)
		}
		for range 2 {
			if err := offerer.Accept(answer); err != nil {
				t.Fatal(err)
			}
		}
		wantDelivery(t, offerer, answerer)
	})
}

func TestAnAnswerToAnotherOfferIsOutdated(t *testing.T) {
	withPair(t, func(t *testing.T, a, b *Network) {
		first, second := must(a.Offer(testConfig)), must(a.Offer(testConfig))
		defer first.Close()
		defer second.Close()
		answerer := must(b.Answer(testConfig, must(ParseDescription(first.LocalDescription()))))
		defer answerer.Close()
		if err := second.Accept(must(ParseDescription(answerer.LocalDescription()))); !errors.Is(err, ErrOutdated) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestTheGuardJudgesCandidates(t *testing.T) {
	for address, want := range map[string]bool{
		"198.18.0.1": true, "10.0.0.1": true, "169.254.169.254": false, "::ffff:169.254.169.254": false, "224.0.0.251": false, "0.0.0.0": false,
	} {
		if _, _, ok := parseCandidate(netguard.New(network.Config{}), "candidate:1 1 udp 1 "+address+" 9 typ host"); ok != want {
			t.Errorf("%s: allowed is %t", address, ok)
		}
	}
}

func TestOnlyABrowsersNamePasses(t *testing.T) {
	for text, want := range map[string]bool{
		"candidate:1 1 udp 1 0b6a3f0e-52f3.local 9 typ host": true,
		"candidate:0 1 UDP 1 0b6a3f0e-52f3.local 9 typ host": true,
		"candidate:1 1 tcp 1 a.local 9 typ host":             false,
		"candidate:1 1 udp 1 a.local%b.test 9 typ host":      false,
		"candidate:1 1 udp 1 a.invalid 9 typ host":           false,
		"  udp  a.local  typ host":                           false,
	} {
		if _, _, ok := parseCandidate(netguard.New(network.Config{}), text); ok != want {
			t.Errorf("%q: allowed is %t", text, ok)
		}
	}
}

// FuzzParseCandidate checks that what passes the guard is the address that
// stands in the text, which is what pion or a browser is then given.
func FuzzParseCandidate(f *testing.F) {
	for _, address := range []string{"198.18.0.1", "127.0.0.1", "::ffff:169.254.169.254", "2001:db8::1%eth0", "a.local"} {
		f.Add("candidate:1 1 udp 1 "+address+" 9 typ host", false)
		f.Add("1 1 udp 1 "+address+" 9 typ relay raddr 0.0.0.0 rport 0", true)
	}
	f.Add("  udp  a.local  typ host", false)
	f.Fuzz(func(t *testing.T, text string, confined bool) {
		guard := netguard.New(network.Config{Loopback: confined})
		addr, _, ok := parseCandidate(guard, text)
		if !ok {
			return
		}
		address := strings.Split(text, " ")[4]
		if !addr.IsValid() {
			if confined || !strings.HasSuffix(address, ".local") {
				t.Errorf("the name %q passed", address)
			}
			return
		}
		address, _, _ = strings.Cut(address, "%")
		if ip, _ := netip.ParseAddr(address); ip.Unmap() != addr.Addr() || guard.Check(ip, false) != nil {
			t.Errorf("%q passed as %v", address, addr)
		}
	})
}
