package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/stun/v4"

	"github.com/roomlink/roomlink/client/ice"
)

const (
	// packetPatience allows for ten tries at any real round trip.
	packetPatience = 3 * time.Second
	packetInterval = 200 * time.Millisecond
)

// sighting is the address from which a destination saw the probe socket's packet come.
type sighting struct {
	by, as netip.AddrPort
}

// question is a binding request to every address of one server.
type question struct {
	check   Check
	addrs   []netip.AddrPort
	err     error
	request *stun.Message
	seen    *sighting
}

// checkSTUN asks every server that listens on UDP, TURN servers included, at once.
func (e exam) checkSTUN(ctx context.Context, probe net.PacketConn, servers []ice.Server) (checks []Check, sightings []sighting) {
	questions := e.resolve(ctx, servers)
	until := time.Now().Add(min(e.patience, packetPatience))
	for slices.ContainsFunc(questions, (*question).open) && time.Now().Before(until) && ctx.Err() == nil {
		for _, q := range questions {
			q.ask(probe)
		}
		collect(probe, questions)
	}
	for _, q := range questions {
		switch {
		case q.err != nil:
			checks = append(checks, q.check.failed(q.err, "Correct the server's name."))
		case q.seen == nil:
			checks = append(checks, q.check.failed(errors.New("no answer"), "Open this UDP port in the server's firewall. If it is open, this network blocks UDP."))
		default:
			checks = append(checks, q.check.passed(fmt.Sprint("it sees this machine at ", q.seen.as)))
			sightings = append(sightings, *q.seen)
		}
	}
	return checks, sightings
}

func (e exam) resolve(ctx context.Context, servers []ice.Server) (questions []*question) {
	ctx, cancel := context.WithTimeout(ctx, e.patience)
	defer cancel()
	var resolving sync.WaitGroup
	defer resolving.Wait()
	for _, server := range servers {
		uri, err := stun.ParseURI(server.URL)
		if err != nil || uri.Proto != stun.ProtoTypeUDP {
			continue
		}
		q := &question{check: Check{Subject: server.URL, Name: STUN}, request: stun.MustBuild(stun.TransactionID, stun.BindingRequest)}
		questions = append(questions, q)
		resolving.Go(func() {
			var addrs []netip.Addr
			addrs, q.err = e.guard.Resolve(ctx, uri.Host, false)
			for _, addr := range addrs {
				q.addrs = append(q.addrs, netip.AddrPortFrom(addr, uint16(uri.Port)))
			}
		})
	}
	return questions
}

// collect reads answers for one interval.
func collect(probe net.PacketConn, questions []*question) {
	_ = probe.SetReadDeadline(time.Now().Add(packetInterval))
	for buffer := make([]byte, 1500); ; {
		n, from, err := probe.ReadFrom(buffer)
		if err != nil {
			return
		}
		for _, q := range questions {
			q.hear(buffer[:n], plain(from.String()))
		}
	}
}

func (q *question) open() bool { return q.err == nil && q.seen == nil }

// ask sends the request, unless q is settled.
func (q *question) ask(probe net.PacketConn) {
	if !q.open() {
		return
	}
	for _, addr := range q.addrs {
		_, _ = probe.WriteTo(q.request.Raw, net.UDPAddrFromAddrPort(addr)) // The machine may lack that IP version.
	}
}

// hear takes a packet that answers q. It prefers one over IPv4, where the NATs are.
func (q *question) hear(packet []byte, from netip.AddrPort) {
	var mapped stun.XORMappedAddress
	answer := stun.New()
	if stun.Decode(packet, answer) != nil || answer.TransactionID != q.request.TransactionID || mapped.GetFrom(answer) != nil {
		return
	}
	if q.seen == nil || from.Addr().Is4() {
		q.seen = &sighting{by: from, as: plain(mapped.String())}
	}
}

// plain parses an address that package net has printed, which unmaps IPv4.
func plain(address string) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(address)
	return parsed
}
