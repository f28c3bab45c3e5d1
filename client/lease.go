package client

import (
	"time"
)

// leaseHandover is the time that a successor gets to start a lease of its own.
const leaseHandover = 10 * time.Second

// leaseLeft returns rosterFrame's Lease.
func (k *core) leaseLeft() int64 {
	if ends := k.door.LeaseEnds(); !ends.IsZero() {
		return max(1, ends.Sub(k.now).Milliseconds())
	}
	return 0
}

func (k *core) tickLease(a *alarm) {
	if !k.state.Hosting() {
		k.tickInheritedLease(a)
		return
	}
	heartbeat, err := k.door.Tick(k.now)
	if err != nil {
		k.broadcastFrame(frame{LeaseEnded: true})
		k.leave(err, closeTimeout)
		return
	}
	a.due(heartbeat)
	ends := k.door.LeaseEnds()
	if a.due(ends); !ends.Equal(k.leaseTold) {
		k.leaseTold = ends
		k.rosterChanged()
	}
}

// tickInheritedLease keeps a member from waiting out a Grace that is longer than
// the lease. A host that answers enforces the lease itself.
func (k *core) tickInheritedLease(a *alarm) {
	ends := k.door.LeaseEnds()
	switch host := k.peers[k.state.Following]; {
	case ends.IsZero() || k.joining != nil:
	case host != nil && !host.interruptedAt.IsZero() && a.due(ends.Add(-leaseHandover)):
		k.lose(host, Lost, nil)
	case !k.state.Settled() && a.due(ends.Add(noticeSpread)):
		k.leave(ErrLeaseEnded, closeTimeout)
	}
}
