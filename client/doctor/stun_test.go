package doctor

import (
	"bytes"
	"net"
	"net/netip"
	"testing"

	"github.com/pion/stun/v4"
)

func FuzzHear(f *testing.F) {
	id := stun.NewTransactionIDSetter([stun.TransactionIDSize]byte([]byte("transaction1")))
	request := stun.MustBuild(id, stun.BindingRequest)
	f.Add(request.Raw)
	for _, ip := range []string{"192.0.2.1", "2001:db8::1"} {
		f.Add(stun.MustBuild(id, stun.BindingSuccess, stun.XORMappedAddress{IP: net.ParseIP(ip), Port: 5000}).Raw)
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		q := question{request: request}
		if q.hear(packet, netip.MustParseAddrPort("192.0.2.2:3478")); q.seen == nil {
			return
		}
		if !q.seen.as.IsValid() || q.seen.as.Addr().Is4In6() || !bytes.Contains(packet, request.TransactionID[:]) {
			t.Fatalf("%x gave the sighting %v", packet, q.seen.as)
		}
	})
}
