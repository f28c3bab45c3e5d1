package main

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/internal/setting"
	"github.com/roomlink/roomlink/server/relay"
)

const (
	bytesPerMegabit = 125_000
	// maxMegabits keeps a bandwidth within an int on every platform.
	maxMegabits = 4000
)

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
			e.fail(errors.New("the other --turn- flags need --turn-listen"))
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
	s.tlsListen, s.certificate = e.turnTLS(given, s.host, signaling, log)
	return s
}

// turnTLS returns where to serve TURN over TLS, if at all, and a certificate for host.
func (e *environment) turnTLS(given turnFlags, host string, signaling certificates, log *slog.Logger) (listen string, certificate certificates) {
	listen, chain, key := paste.Trim(given.TLSListen), paste.Trim(given.Cert), paste.Trim(given.Key)
	ownFiles := chain+key != ""
	if listen == "" && !ownFiles {
		return "", nil
	}
	if listen == "" || host == "" || !ownFiles && signaling == nil {
		e.fail(errors.New("--turn-tls-listen and a certificate, as from --turn-cert and --turn-key, need each other, and --turn-host"))
		return "", nil
	}
	listen, certificate = e.hostPort("--turn-tls-listen", listen, 5349), signaling
	if ownFiles {
		certificate = e.certificateFiles("--turn-cert and --turn-key", chain, key, log)
	}
	if certificate != nil {
		if err := certificate.covers(host); err != nil {
			e.fail(fmt.Errorf("--turn-host: %w", err))
		}
	}
	return listen, certificate
}

func (e *environment) prefix(name, text string) netip.Prefix {
	prefix, err := setting.Prefix(text)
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
