package endpoint

import (
	"bytes"
	"net"
	"net/netip"
	"testing"
	"time"
)

func loopbackSocket(t *testing.T) *socket {
	t.Helper()
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: loopback4.AsSlice()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return newSocket(conn, loopback4)
}

func TestTrainsArriveAsTheirPacketsInOrder(t *testing.T) {
	for _, joined := range []bool{false, true} {
		from, to, got := loopbackSocket(t), loopbackSocket(t), make(chan []byte, 100)
		take := func(packet []byte, _ netip.AddrPort) { got <- bytes.Clone(packet) }
		go func() {
			if joined && to.receiveTrains(take) {
				return
			}
			for buffer := make([]byte, maxDatagram); ; {
				n, sender, err := to.Receive(buffer)
				if err != nil {
					return
				}
				take(buffer[:n], sender)
			}
		}()
		var train train
		now, sizes := time.Now(), []int{1200, 1200, 1200, 60, 1100, 1100, 1200, 1200, 1100, 60, 60, 1200, 1200}
		for i, size := range sizes {
			train.send(from, bytes.Repeat([]byte{byte(i)}, size), to.bound, trainBacklog, now)
		}
		for i, size := range sizes { // The last two leave by the timer.
			select {
			case packet := <-got:
				if !bytes.Equal(packet, bytes.Repeat([]byte{byte(i)}, size)) {
					t.Fatalf("packet %d came as %d bytes of %d", i, len(packet), packet[0])
				}
			case <-time.After(time.Minute):
				t.Fatalf("packet %d never came", i)
			}
		}
	}
}

func TestALoneMessageJoinsNoTrain(t *testing.T) {
	from, to := loopbackSocket(t), loopbackSocket(t)
	var train train
	for i := range 3 {
		train.send(from, make([]byte, 1200), to.bound, trainBacklog, time.Unix(1, 0).Add(time.Duration(i)*trainGap))
	}
	for range 14 { // One message of 16 KiB.
		train.send(from, make([]byte, 1200), to.bound, 16<<10, time.Unix(2, 0))
	}
	if train.timer != nil {
		t.Fatal("a packet was held back")
	}
}
