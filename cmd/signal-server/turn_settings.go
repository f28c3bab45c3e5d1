package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/server/relay"
)

const (
	bytesPerMegabit = 125_000
	// maxMegabits keeps a bandwidth within an int on every platform.
	maxMegabits = 4000
)

var hostName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)

type turnFlags struct {
	Listen     string   `help:"Also serve STUN and TURN here, over UDP and TCP, as in :3478." placeholder:"ADDR"`
	PublicIP   []string `help:"Address at which players reach this machine, if no interface has it. One of each IP version." placeholder:"IP"`
	Host       string   `help:"Name to put in tokens, in place of the public address." placeholder:"NAME"`
	Ports      string   `help:"UDP ports to relay on (49152-65535)." placeholder:"FIRST-LAST"`
	TLSListen  string   `help:"Also serve TURN over TLS here, as in :5349. Needs --turn-host." placeholder:"ADDR"`
	Cert       string   `help:"Certificate chain for it, in PEM, if not the signaling's." placeholder:"FILE"`
	Key        string   `help:"Its private key." placeholder:"FILE"`
	Allow      []string `help:"Also relay to this private range. Repeatable." placeholder:"CIDR"`
	PerPeer    string   `help:"Allocations of one peer (64)." placeholder:"N"`
	PerAddress string   `help:"Allocations of one address (128)." placeholder:"N"`
	Bandwidth  string   `help:"Mbit/s of one peer (16). An address gets four times as much." placeholder:"N"`
}

// turnSettings is zero without --turn-listen.
type turnSettings struct {
	listen, tlsListen, host string
	certificate             certificates
	relay                   relay.Config
}

func (e *environment) turn(given turnFlags, signaling certificates, log *slog.Logger) (s turnSettings) {
	if paste.Trim(given.Listen) == "" {
		if given.Listen = ""; !reflect.ValueOf(given).IsZero() {
			e.err = errors.Join(e.err, errors.New("the other --turn- flags need --turn-listen"))
		}
		return s
	}
	s.listen = e.hostPort("--turn-listen", given.Listen, 3478)
	s.host = cleanHost(given.Host)
	if s.host != "" && !hostName.MatchString(s.host) {
		e.reject("--turn-host", s.host, "a name alone, such as signal.example.com")
	}
	for _, text := range given.PublicIP {
		addr, err := netip.ParseAddr(strings.Trim(paste.Trim(text), "[]"))
		if s.relay.PublicAddrs = append(s.relay.PublicAddrs, addr); err != nil {
			e.reject("--turn-public-ip", text, "an IP address, such as 203.0.113.7")
		}
	}
	for _, text := range given.Allow {
		s.relay.AllowPeers = append(s.relay.AllowPeers, e.prefix("--turn-allow", text))
	}
	s.relay.PortMin, s.relay.PortMax = e.portRange("--turn-ports", given.Ports)
	s.relay.PerPeer = e.parseNumber("--turn-per-peer", given.PerPeer, 0, 1, math.MaxUint16)
	s.relay.PerAddress = e.parseNumber("--turn-per-address", given.PerAddress, 0, 1, math.MaxUint16)
	s.relay.Bandwidth = e.parseNumber("--turn-bandwidth", given.Bandwidth, 0, 1, maxMegabits) * bytesPerMegabit

	listen, chain, key := paste.Trim(given.TLSListen), paste.Trim(given.Cert), paste.Trim(given.Key)
	switch {
	case cmp.Or(listen, chain, key) == "":
	case listen == "" || s.host == "" || chain+key == "" && signaling == nil:
		e.err = errors.Join(e.err, errors.New("--turn-tls-listen and a certificate, as from --turn-cert and --turn-key, need each other, and --turn-host"))
	default:
		if s.tlsListen, s.certificate = e.hostPort("--turn-tls-listen", listen, 5349), signaling; chain+key != "" {
			s.certificate = e.certificateFiles("--turn-cert and --turn-key", chain, key, log)
		}
		if s.certificate == nil {
			break
		}
		if err := s.certificate.covers(s.host); err != nil {
			e.err = errors.Join(e.err, fmt.Errorf("--turn-host: %w", err))
		}
	}
	return s
}

func (e *environment) prefix(name, text string) netip.Prefix {
	prefix, err := parsePrefix(text)
	if err != nil {
		e.reject(name, text, "a range such as 192.168.0.0/16")
	}
	return prefix
}

func (e *environment) portRange(name, text string) (first, last uint16) {
	if text = paste.Trim(text); text == "" {
		return 0, 0
	}
	from, to, _ := strings.Cut(strings.NewReplacer(":", "-", "–", "-", " ", "").Replace(text), "-")
	low, lowErr := strconv.ParseUint(from, 10, 16)
	high, highErr := strconv.ParseUint(to, 10, 16)
	if lowErr != nil || highErr != nil || low == 0 || low > high {
		e.reject(name, text, "a range of ports, such as 49152-65535")
	}
	return uint16(low), uint16(high)
}
