package client

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/roomlink/roomlink/client/dialer"
	"github.com/roomlink/roomlink/client/internal/credential"
	"github.com/roomlink/roomlink/client/session"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

const (
	// searchTimeout applies to a Host or Join whose context has no deadline.
	searchTimeout = 10 * time.Second
	// connectTimeout runs from a link's first description to its open channels.
	connectTimeout = 15 * time.Second
	leaveTimeout   = time.Minute
	closeTimeout   = time.Second
)

// core drives one room. It feeds what its dialer and links report to the
// membership rules, and carries out the result. Only run's goroutine touches it,
// and messages between games never pass through it.
type core struct {
	client *Client
	room   *Room
	log    *slog.Logger
	self   PeerID
	now    time.Time // of the current step

	invite            invite.Invite // as given; see currentInvite
	servers           []session.Server
	gossipAddrs       []string
	callerHasDeadline bool
	dialer            *dialer.Dialer
	door              *credential.Door
	rosters           map[session.Transport][]PeerID
	serverChangedAt   time.Time // when the server was last lost or regained
	relays            relays
	network           *link.Network
	sealer            *invite.Sealer
	tunnels           map[session.Scope]*tunnel
	proposed          []session.Scope // the matches that have a tunnel, oldest first

	state     membership.State
	instance  uint64
	metadata  []byte
	dismissed *simplelru.LRU[PeerID, dismissal]
	// guestCodes holds the codes of this host's recent guests, who may be removed after leaving.
	guestCodes *simplelru.LRU[PeerID, uint32]
	// signalBudget keeps what this player sends over links within what its peers allow.
	signalBudget *rate.Limiter
	peers        map[PeerID]*peer
	pairs        map[PeerID]*pair
	early        *simplelru.LRU[PeerID, []session.ICECandidate] // ahead of their link
	spent        *simplelru.LRU[uint64, struct{}]               // ids of ended links and stays
	hostClock    time.Duration
	pace         pace

	metadataQueue
	hosting
	succession
	joining *joining
	match   *match
	leaving *leaving
	isReady bool
	readyBy time.Time // zero if only the caller's context bounds the wait
	failure error     // why the room never became ready

	// Other goroutines post work here, and never wait for it.
	mu      sync.Mutex
	posted  []func()
	woken   chan struct{}
	workers sync.WaitGroup
}

func newCore(c *Client, scope session.Scope, target invite.Invite, servers []session.Server) *core {
	room := &Room{
		self: c.ID(), scope: scope, channels: c.channels, inbox: newInbox(c.channels), commands: make(chan func(*core)),
		ready: make(chan struct{}), stopped: make(chan struct{}), done: make(chan struct{}),
	}
	room.life, room.end = context.WithCancel(c.life)
	room.view.Store(&view{})
	k := &core{
		client: c, room: room, log: c.config.Logger.With("scope", string(scope)), self: c.ID(),
		invite: target, servers: servers, rosters: map[session.Transport][]PeerID{},
		sealer: invite.NewSealer(c.config.Key, scope), tunnels: map[session.Scope]*tunnel{},
		state: membership.State{Self: c.ID()}, instance: rand.Uint64(), metadata: c.config.Metadata,
		peers: map[PeerID]*peer{}, pairs: map[PeerID]*pair{}, woken: make(chan struct{}, 1),
	}
	// These fail only for a size below 1.
	k.early, _ = simplelru.NewLRU[PeerID, []session.ICECandidate](MaxPlayers, nil)
	k.spent, _ = simplelru.NewLRU[uint64, struct{}](8*MaxPlayers, nil)
	k.dismissed, _ = simplelru.NewLRU[PeerID, dismissal](MaxPlayers, nil)
	k.guestCodes, _ = simplelru.NewLRU[PeerID, uint32](4*MaxPlayers, nil)
	k.signalBudget = rate.NewLimiter(frameRate/2, frameBurst/2)
	k.openDoor(scope)
	return k
}

// open reports whether this is an open room, whose signals are not sealed.
func (k *core) open() bool { return k.invite.Open() && k.match == nil }

func (k *core) run(begin func(*core) error) {
	if k.now = time.Now(); !k.callerHasDeadline {
		k.readyBy = k.now.Add(searchTimeout)
	}
	err := k.openNetwork()
	if err == nil {
		err = begin(k)
	}
	if err != nil {
		k.leave(err, 0)
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	ended := k.room.life.Done()
	for k.leaving == nil || len(k.peers) > 0 {
		var signaling <-chan dialer.Event
		if k.leaving == nil {
			signaling = k.dialer.Events()
		}
		select {
		case event := <-signaling:
			k.now = time.Now()
			k.onSignaling(event)
		case command := <-k.room.commands:
			k.now = time.Now()
			command(k)
		case <-k.woken:
			k.now = time.Now()
			k.runPosted()
		case <-ended:
			k.now, ended = time.Now(), nil
			k.leave(nil, closeTimeout)
		case k.now = <-timer.C:
		}
		k.now = time.Now()
		timer.Reset(time.Until(k.tick()))
	}
	k.release()
}

func (k *core) openNetwork() (err error) {
	config := k.client.config
	k.network, err = link.OpenNetwork(link.NetworkConfig{
		Guard: k.client.guard, Certificates: &k.client.certificates, Log: k.log,
		PortMin: config.ICE.PortMin, PortMax: config.ICE.PortMax, PublicAddr: config.ICE.PublicAddr,
		Interfaces: config.ICE.Interfaces, RelayOnly: config.ICE.RelayOnly,
	})
	if err != nil {
		k.network = nil
		return err
	}
	k.takeSnapshot()
	return nil
}

// post has work run on the room's goroutine. Each poster keeps at most one item
// waiting, which bounds the list.
func (k *core) post(work func()) {
	k.mu.Lock()
	k.posted = append(k.posted, work)
	k.mu.Unlock()
	select {
	case k.woken <- struct{}{}:
	default:
	}
}

func (k *core) runPosted() {
	k.mu.Lock()
	posted := k.posted
	k.posted = nil
	k.mu.Unlock()
	for _, work := range posted {
		work()
	}
}

// tick does what is due, and returns when to tick next.
func (k *core) tick() time.Time {
	a := &alarm{now: k.now, next: k.now.Add(time.Hour)}
	if k.leaving != nil {
		k.tickLeaving(a)
		return a.next
	}
	if !k.isReady && a.due(k.readyBy) {
		k.abandon(context.DeadlineExceeded)
		return a.next
	}
	for _, p := range k.peers {
		k.tickPeer(p, a)
	}
	for _, step := range []func(*alarm){
		k.tickRelayOnly, k.tickJoining, k.tickSuccession, k.tickClaims, k.tickCodes,
		k.tickLease, k.tickHosting, k.tickMetadata, k.tickPairs, k.tickMatch,
	} {
		if k.leaving == nil {
			step(a)
		}
	}
	return a.next
}

func (k *core) becomeReady() {
	if !k.isReady && k.leaving == nil {
		k.isReady = true
		k.publish()
		close(k.room.ready)
	}
}

// notify publishes the room's state, then tells the game of the change.
func (k *core) notify(event Event) {
	k.publish()
	if event.Kind == PeerJoined || event.Kind == HostChanged {
		k.room.inbox.notify(event)
	} else {
		k.room.inbox.inform(event)
	}
}

// poster returns a function that has work run on the room's goroutine, once
// for any number of calls before it gets there.
func (k *core) poster(work func()) func() {
	var waiting atomic.Bool
	return func() {
		if !waiting.Swap(true) {
			k.post(func() {
				waiting.Store(false)
				work()
			})
		}
	}
}
