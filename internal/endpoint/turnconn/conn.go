// Package turnconn is the client side of one TURN allocation (RFC 8656) that
// many links share for hours.
//
// pion's client is made for one link. It hides a refused refresh, cannot take
// renewed credentials, blocks a send on a permission, and renews every address
// that it ever wrote to in one request, which outgrows a packet.
package turnconn

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/pion/stun/v4"
)

// RefreshInterval is the longest that an owner may go without calling Refresh.
const RefreshInterval = 45 * time.Second

// lifetime is asked for so that a crashed player's quota soon comes back.
// Servers may grant more.
const lifetime = 2 * time.Minute

var (
	overUDP  = stun.RawAttribute{Type: stun.AttrRequestedTransport, Value: []byte{17, 0, 0, 0}}
	wantIPv4 = stun.RawAttribute{Type: stun.AttrRequestedAddressFamily, Value: []byte{1, 0, 0, 0}}
	wantIPv6 = stun.RawAttribute{Type: stun.AttrRequestedAddressFamily, Value: []byte{2, 0, 0, 0}}
)

func lasting(span time.Duration) stun.Setter {
	return stun.RawAttribute{Type: stun.AttrLifetime, Value: binary.BigEndian.AppendUint32(nil, uint32(span/time.Second))}
}

// Credentials are a TURN username and password.
type Credentials struct {
	Username, Password string
}

// Config describes an allocation.
type Config struct {
	Transport Transport
	// IPv6 says that Transport runs over IPv6. An IPv4 address, which the most
	// peers can reach, is still asked for first.
	IPv6 bool
	// Credentials returns the latest. They replace the first only once the server
	// refuses those, because coturn refuses a new username on an old allocation.
	Credentials func() Credentials
	// Receive gets each relayed packet, which is valid until it returns.
	Receive func(packet []byte, from netip.AddrPort)
}

// Conn is a relayed address. It is safe for concurrent use.
type Conn struct {
	config  Config
	addr    netip.AddrPort
	rtt     time.Duration
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	auth     auth
	pending  map[[stun.TransactionIDSize]byte]chan *stun.Message
	channels channelTable
	frame    []byte // scratch space for Send
}

var errClosed = errors.New("allocation is closed")

func newConn(config Config) *Conn {
	c := &Conn{config: config, auth: auth{Credentials: config.Credentials()}, pending: map[[stun.TransactionIDSize]byte]chan *stun.Message{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// Allocate asks the server for an address. It closes the transport if it fails.
func Allocate(ctx context.Context, config Config) (*Conn, error) {
	c, began := newConn(config), time.Now()
	c.workers.Go(c.read)
	families := [][]stun.Setter{nil}
	if config.IPv6 {
		families = [][]stun.Setter{{wantIPv4}, {wantIPv6}}
	}
	var err error
	for _, family := range families {
		var reply *stun.Message
		if reply, err = c.ask(ctx, stun.MethodAllocate, append(family, overUDP, lasting(lifetime))...); err == nil {
			c.addr, err = addressIn(reply, stun.AttrXORRelayedAddress)
			break
		}
	}
	if err != nil {
		_ = c.Close() // The server may have granted a request whose answer is still under way.
		return nil, err
	}
	c.rtt = time.Since(began) / 2
	// A relayed peer is most likely on the same server. Letting its address in now
	// lets that peer's first check through.
	c.Admit(c.addr)
	return c, nil
}

// Addr returns the relayed address.
func (c *Conn) Addr() netip.AddrPort { return c.addr }

// RTT is about the round trip to the server.
func (c *Conn) RTT() time.Duration { return c.rtt }

// Broken is closed once the transport has failed.
func (c *Conn) Broken() <-chan struct{} { return c.life.Done() }

// Refresh extends the allocation, and so proves that the server still honours it.
func (c *Conn) Refresh(ctx context.Context) error {
	_, err := c.ask(ctx, stun.MethodRefresh, lasting(lifetime))
	return err
}

// Close tells the server to release the allocation, without waiting for its
// answer. It may be called more than once.
func (c *Conn) Close() error {
	c.mu.Lock()
	if c.life.Err() == nil && c.auth.nonce != nil {
		if release, err := c.auth.build(stun.MethodRefresh, lasting(0)); err == nil {
			c.config.Transport.write(release.Raw)
		}
	}
	c.end(errClosed)
	c.mu.Unlock()
	c.config.Transport.close()
	c.workers.Wait()
	return nil
}

func (c *Conn) read() {
	buffer := make([]byte, maxFrame)
	for {
		n, err := c.config.Transport.read(buffer)
		if err != nil {
			c.end(fmt.Errorf("connection to the server is lost: %w", err))
			return
		}
		c.handle(buffer[:n])
	}
}

// handle takes one frame from the server, and ignores it if it is malformed.
func (c *Conn) handle(frame []byte) {
	if number, packet, ok := parseChannelData(frame); ok {
		c.mu.Lock()
		from := c.channels.peerOf(number)
		c.mu.Unlock()
		if from.IsValid() {
			c.config.Receive(packet, from)
		}
		return
	}
	message := stun.New()
	if stun.Decode(frame, message) != nil {
		return
	}
	if message.Type == stun.NewType(stun.MethodData, stun.ClassIndication) {
		from, badAddress := addressIn(message, stun.AttrXORPeerAddress)
		if packet, err := message.Get(stun.AttrData); err == nil && badAddress == nil {
			c.config.Receive(packet, from)
		}
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case c.pending[message.TransactionID] <- message:
	default:
	}
}

func addressIn(message *stun.Message, attribute stun.AttrType) (netip.AddrPort, error) {
	var address stun.XORMappedAddress
	if err := address.GetFromAs(message, attribute); err != nil {
		return netip.AddrPort{}, fmt.Errorf("server's answer has no %v: %w", attribute, err)
	}
	addr, _ := netip.AddrFromSlice(address.IP)
	return netip.AddrPortFrom(addr.Unmap(), uint16(address.Port)), nil //nolint:gosec // It was read from 16 bits.
}

// peerAddress is the XOR-PEER-ADDRESS attribute.
type peerAddress netip.AddrPort

func (p peerAddress) AddTo(message *stun.Message) error {
	peer := netip.AddrPort(p)
	return stun.XORMappedAddress{IP: peer.Addr().AsSlice(), Port: int(peer.Port())}.AddToAs(message, stun.AttrXORPeerAddress)
}
