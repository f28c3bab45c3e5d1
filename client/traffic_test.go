package client_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/roomtest"
)

// udpMeter counts what a machine sends over UDP.
type udpMeter struct {
	network.Stack
	packets, bytes atomic.Int64
}

type meteredConn struct {
	net.PacketConn
	udpMeter *udpMeter
}

func (m *udpMeter) ListenPacket(ctx context.Context, family, address string) (net.PacketConn, error) {
	conn, err := m.Stack.ListenPacket(ctx, family, address)
	return meteredConn{conn, m}, err
}

func (c meteredConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	c.udpMeter.packets.Add(1)
	c.udpMeter.bytes.Add(int64(len(packet)))
	return c.PacketConn.WriteTo(packet, to)
}

// withMeteredSender runs test on a settled link, with the sender's counts at zero.
func withMeteredSender(t *testing.T, config roomtest.Config, test func(t *testing.T, sender *client.Room, sent *udpMeter, receiver *roomtest.Player)) {
	t.Helper()
	inWorld(t, config, func(t *testing.T, world *roomtest.World) {
		host, settings := world.Room(1, client.RoomConfig{})[0], world.Machine(roomtest.MachineConfig{}).Network()
		sent := &udpMeter{Stack: settings.Stack}
		settings.Stack = sent
		sender, err := client.New(client.Config{Network: settings})
		must(t, err)
		defer sender.Close()
		room, err := sender.Join(t.Context(), host.Room.Invite())
		must(t, err)
		time.Sleep(5 * time.Second)
		sent.packets.Store(0)
		sent.bytes.Store(0)
		test(t, room, sent, host)
	})
}

func atMost(t *testing.T, what string, got, limit int64) {
	t.Helper()
	if got > limit {
		t.Fatalf("%s: got %d, want at most %d", what, got, limit)
	}
}

func TestIdleLinkSendsAPacketEveryTwoSeconds(t *testing.T) {
	withMeteredSender(t, roomtest.Config{}, func(t *testing.T, _ *client.Room, sent *udpMeter, _ *roomtest.Player) {
		time.Sleep(time.Minute)
		atMost(t, "packets in a minute", sent.packets.Load(), 31)
	})
}

func TestLargeUpdatesAreSentOnce(t *testing.T) {
	withMeteredSender(t, roomtest.Config{RTT: 10 * time.Millisecond}, func(t *testing.T, sender *client.Room, sent *udpMeter, _ *roomtest.Player) {
		for range 200 {
			must(t, sender.Broadcast(client.Unreliable, make([]byte, 1050)))
			time.Sleep(50 * time.Millisecond)
		}
		atMost(t, "bytes", sent.bytes.Load(), 200*1200)
	})
}

func TestTransferBacksOffOnACappedLink(t *testing.T) {
	const size = 2 << 20 // 8.4 s at this bandwidth.
	withMeteredSender(t, roomtest.Config{Bandwidth: 2e6}, func(t *testing.T, sender *client.Room, sent *udpMeter, receiver *roomtest.Player) {
		must(t, sender.Broadcast(client.Reliable, make([]byte, size)))
		within(t, 16*time.Second, func() { receiver.Await(client.Message) })
		atMost(t, "bytes, with headers and retransmissions", sent.bytes.Load(), size*3/2)
	})
}

func TestLossIsMeasuredDuringATransfer(t *testing.T) {
	withMeteredSender(t, roomtest.Config{Loss: 0.05}, func(t *testing.T, sender *client.Room, _ *udpMeter, receiver *roomtest.Player) {
		must(t, sender.Broadcast(client.Reliable, make([]byte, 1<<20)))
		receiver.Await(client.Message)
		if loss := receiver.Room.Peers()[0].Loss; loss < 0.02 || loss > 0.09 {
			t.Fatalf("a loss of 0.05 is measured as %.3f", loss)
		}
	})
}
