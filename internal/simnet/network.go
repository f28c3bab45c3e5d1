// Package simnet is an in-memory network of hosts with delay, loss, bandwidth
// limits and NATs. It opens no real socket, and an address that belongs to no
// host swallows whatever is sent to it.
//
// It runs on the clock of its creator: virtual inside a testing/synctest
// bubble, where every wait blocks durably, and real elsewhere. Everything is
// safe for concurrent use.
package simnet

import (
	"net/netip"
	"sync"
	"time"
)

// Config describes the path between any two different hosts. The zero Config
// is instant and lossless, as a host's traffic to itself always is.
type Config struct {
	// Seed fixes loss and jitter. Each flow draws from its own sequence, so that
	// unrelated traffic does not change its fate.
	Seed uint64
	// RTT is the round trip, half of it in each direction.
	RTT time.Duration
	// Jitter is the most that a trip takes longer, drawn uniformly. It reorders
	// datagrams, and never stream data.
	Jitter time.Duration
	// Loss is the probability that a datagram is lost on one trip. Streams lose nothing.
	Loss float64
	// LossBurst is the mean length of a run of losses. Zero makes losses independent.
	LossBurst int
	// Bandwidth is each host's rate in each direction, in bits per second with IP
	// headers. Datagrams are dropped when 100 ms of traffic, and at least 16 KiB,
	// is already waiting. Zero is unlimited.
	Bandwidth int64
}

// Network is a set of hosts and the paths between them.
type Network struct {
	epoch   time.Time
	wake    chan struct{} // tells run that the agenda's head has changed
	stopped chan struct{}

	// mu guards the network and all its hosts and sockets. Unexported methods
	// expect it held, unless they say otherwise.
	mu         sync.Mutex
	config     Config
	closed     bool
	agenda     agenda
	scheduled  uint64
	hosts      []*Host
	routes     map[netip.Addr]*Host // by public address
	leases     uint32
	partitions map[hostPair]int
	stalled    []*lane
}

type hostPair struct{ low, high int }

// New starts a network, which runs one goroutine until Close.
func New(config Config) *Network {
	n := &Network{
		epoch:      time.Now(),
		wake:       make(chan struct{}, 1),
		stopped:    make(chan struct{}),
		config:     config,
		routes:     make(map[netip.Addr]*Host),
		partitions: make(map[hostPair]int),
	}
	go n.run()
	return n
}

// SetConditions replaces the configuration. Traffic under way keeps its delay,
// and a new Seed affects new flows only.
func (n *Network) SetConditions(config Config) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.config = config
}

// Close closes every socket and returns once nothing is running. It may be
// called more than once.
func (n *Network) Close() {
	n.mu.Lock()
	n.closed = true
	for _, host := range n.hosts {
		host.closeSockets()
	}
	n.agenda, n.stalled = nil, nil
	n.mu.Unlock()
	n.nudge()
	<-n.stopped
}

// Partition separates a from b until heal is called: datagrams between them
// are dropped, while dials and stream data wait. Overlapping partitions of one
// pair must each be healed.
func (n *Network) Partition(a, b *Host) (heal func()) {
	pair := pairOf(a, b)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.partitions[pair]++
	return sync.OnceFunc(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.partitions[pair]--; n.partitions[pair] == 0 {
			delete(n.partitions, pair)
		}
		n.resumeLanes()
	})
}

func (n *Network) connected(a, b *Host) bool {
	return a == b || !a.offline && !b.offline && n.partitions[pairOf(a, b)] == 0
}

func pairOf(a, b *Host) hostPair { return hostPair{min(a.id, b.id), max(a.id, b.id)} }
