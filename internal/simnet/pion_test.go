package simnet_test

import (
	"net"
	"testing"
	"time"

	"github.com/pion/ice/v4"
	"github.com/pion/turn/v5"
	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/internal/simnet"
)

func TestPionConnects(t *testing.T) {
	for name, test := range map[string]struct {
		hosts   simnet.HostConfig
		url     string
		connect bool
	}{
		"open":                 {simnet.HostConfig{}, "", true},
		"IPv6 only":            {simnet.HostConfig{NoIPv4: true}, "", true},
		"NAT with no help":     {simnet.HostConfig{NAT: simnet.PortRestricted}, "", false},
		"NAT with STUN":        {simnet.HostConfig{NAT: simnet.PortRestricted}, "stun:relay.test", true},
		"symmetric with STUN":  {simnet.HostConfig{NAT: simnet.Symmetric}, "stun:relay.test", false},
		"symmetric with TURN":  {simnet.HostConfig{NAT: simnet.Symmetric}, "turn:relay.test", true},
		"no UDP with TURN":     {simnet.HostConfig{NAT: simnet.UDPBlocked}, "turn:relay.test", false},
		"no UDP with TURN/TCP": {simnet.HostConfig{NAT: simnet.UDPBlocked}, "turn:relay.test?transport=tcp", true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, simnet.Config{RTT: rtt}, func(t *testing.T, n *simnet.Network) {
				startRelay(t, n.AddHost(simnet.HostConfig{Name: "relay.test"}))
				offerer, answerer := newConn(t, n.AddHost(test.hosts), test.url), newConn(t, n.AddHost(test.hosts), test.url)
				defer func() { _, _ = offerer.GracefulClose(), answerer.GracefulClose() }()
				opened := make(chan struct{})
				channel, err := offerer.CreateDataChannel("test", nil)
				check(t, err)
				channel.OnOpen(func() { close(opened) })

				offer, err := offerer.CreateOffer(nil)
				check(t, err)
				describe(t, offerer, answerer, offer)
				answer, err := answerer.CreateAnswer(nil)
				check(t, err)
				describe(t, answerer, offerer, answer)

				connected := false
				select {
				case <-opened:
					connected = true
				case <-time.After(20 * time.Second):
				}
				if connected != test.connect {
					t.Errorf("connected = %v, want %v", connected, test.connect)
				}
			})
		})
	}
}

func startRelay(t *testing.T, host *simnet.Host) {
	packets, err := host.ListenPacket(t.Context(), "udp4", ":3478")
	check(t, err)
	listener, err := host.Listen("tcp4", ":3478")
	check(t, err)
	relays := &turn.RelayAddressGeneratorStatic{RelayAddress: net.IP(host.Addr().AsSlice()), Address: "0.0.0.0", Net: host.PionNet()}
	server, err := turn.NewServer(turn.ServerConfig{
		Realm: "test",
		AuthHandler: func(request *turn.RequestAttributes) (string, []byte, bool) {
			return request.Username, turn.GenerateAuthKey("user", "test", "password"), true
		},
		PacketConnConfigs: []turn.PacketConnConfig{{PacketConn: packets, RelayAddressGenerator: relays}},
		ListenerConfigs:   []turn.ListenerConfig{{Listener: listener, RelayAddressGenerator: relays}},
	})
	check(t, err)
	t.Cleanup(func() { _ = server.Close() })
}

func newConn(t *testing.T, host *simnet.Host, url string) *webrtc.PeerConnection {
	var settings webrtc.SettingEngine
	settings.SetNet(host.PionNet())
	settings.SetICEMulticastDNSMode(ice.MulticastDNSModeDisabled)
	settings.DisableCloseByDTLS(true)
	var config webrtc.Configuration
	if url != "" {
		config.ICEServers = []webrtc.ICEServer{{URLs: []string{url}, Username: "user", Credential: "password"}}
	}
	conn, err := webrtc.NewAPI(webrtc.WithSettingEngine(settings)).NewPeerConnection(config)
	check(t, err)
	return conn
}

// describe hands over a description with all its candidates.
func describe(t *testing.T, from, to *webrtc.PeerConnection, description webrtc.SessionDescription) {
	gathered := webrtc.GatheringCompletePromise(from)
	check(t, from.SetLocalDescription(description))
	<-gathered
	check(t, to.SetRemoteDescription(*from.LocalDescription()))
}
