package endpoint

import (
	"bytes"
	"log/slog"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v4"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/simnet"
	"github.com/roomlink/roomlink/network"
)

var (
	ours, theirs = Credentials{"ours", "our password"}, Credentials{"theirs", "their password"}
	peerAddr     = netip.MustParseAddrPort("198.18.9.1:5000")
	strangerAddr = netip.MustParseAddrPort("198.18.9.2:5000")
)

// withEndpoint runs test with an endpoint that is alone on a virtual network.
func withEndpoint(t *testing.T, test func(*testing.T, *Endpoint)) {
	synctest.Test(t, func(t *testing.T) {
		world := simnet.New(simnet.Config{})
		defer world.Close()
		e, err := Open(Config{Guard: netguard.New(network.Config{Stack: world.AddHost(simnet.HostConfig{})}), Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		defer e.Close()
		test(t, e)
	})
}

func idleFlow(e *Endpoint) *Flow { return e.NewFlow(func() {}, func() int { return 0 }) }

// A candidate whose text changed would be signaled to the peer as a new one.
func TestCandidatesKeepTheirText(t *testing.T) {
	withEndpoint(t, func(t *testing.T, e *Endpoint) {
		// Behind a symmetric NAT each STUN server sees another port.
		for i, server := range []string{"a", "b", "c"} {
			e.mappings[mappingKey{e.slots[0], server}] = &mapping{public: netip.AddrPortFrom(peerAddr.Addr(), uint16(1+i))}
		}
		first := e.Candidates()
		for range 100 {
			if again := e.Candidates(); !slices.Equal(again, first) {
				t.Fatalf("%v became %v", first, again)
			}
		}
	})
}

// A link can end on one goroutine while another negotiates.
func TestAClosedFlowStaysForgotten(t *testing.T) {
	withEndpoint(t, func(t *testing.T, e *Endpoint) {
		flow := idleFlow(e)
		_ = flow.Close()
		flow.SetLocal(ours)
		flow.AddRemote(peerAddr, false)
		if kept := len(e.flows) + len(e.byUfrag) + len(e.routes); kept > 0 {
			t.Errorf("%d entries are kept", kept)
		}
	})
}

// FuzzDispatch sends two datagrams to an endpoint that has a link and awaits a
// STUN server's answer. pion may see data only from the link's peer, and STUN
// only if it is signed. Only the awaited answer may set the public address.
func FuzzDispatch(f *testing.F) {
	check := newCheck(theirs, ours, true)
	record := append([]byte{dtlsApplicationData, 0xfe, 0xfd, 0, 1, 0, 0, 0, 0, 0, 7}, make([]byte, fullPacket)...)
	awaited := [stun.TransactionIDSize]byte{1}
	mapped := stun.MustBuild(stun.NewTransactionIDSetter(awaited), stun.BindingSuccess, &stun.XORMappedAddress{IP: []byte{198, 18, 9, 3}, Port: 9})
	for _, seed := range [][]byte{
		record, mapped.Raw, check.Raw, newCheck(theirs, Credentials{ours.Ufrag, "a guess"}, true).Raw,
		newSuccess(check, peerAddr, theirs).Raw, newSuccess(check, peerAddr, Credentials{Password: "a guess"}).Raw,
	} {
		f.Add(seed, record, true)
		f.Add(record, seed, false)
	}
	f.Fuzz(func(t *testing.T, first, second []byte, fromPeer bool) {
		withEndpoint(t, func(t *testing.T, e *Endpoint) {
			flow, from, asked := idleFlow(e), route{e.slots[0], strangerAddr}, &mapping{request: awaited, answered: make(chan struct{})}
			defer flow.Close()
			e.mappings[mappingKey{from.slot, "server"}] = asked
			flow.SetLocal(ours)
			flow.SetRemote(theirs, false, true)
			flow.AddRemote(peerAddr, false)
			if fromPeer {
				from.remote = peerAddr
			}
			for _, packet := range [][]byte{first, second} {
				e.dispatch(from, bytes.Clone(packet[:min(len(packet), maxDatagram)]))
			}
			time.Sleep(probeInterval)

			for queue := &flow.queues[0].packets; queue.Len() > 0; {
				queued := queue.PopFront()
				packet, message := queued.data[:queued.size], stun.New()
				allowed := fromPeer
				if stun.IsMessage(packet) {
					allowed = stun.Decode(packet, message) == nil &&
						(message.Type == stun.BindingRequest && ours.signed(message) || fromPeer && theirs.signed(message))
				}
				if !allowed {
					t.Errorf("pion was given %q from %v", packet, queued.from)
				}
			}
			if asked.public.IsValid() && !bytes.Contains(first, awaited[:]) && !bytes.Contains(second, awaited[:]) {
				t.Errorf("the public address became %v unasked", asked.public)
			}
			if loss := flow.Status().Loss; loss < 0 || loss > 1 {
				t.Errorf("the loss is %v", loss)
			}
		})
	})
}
