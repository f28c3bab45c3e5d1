//go:build !js

package link

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"sync"
	"time"

	"github.com/pion/interceptor"
	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/endpoint"
	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/pionlog"
)

// InBrowser says that the browser runs ICE, rather than package endpoint.
const InBrowser = false

// Network is what the links of one scope share.
type Network struct {
	config   NetworkConfig
	endpoint *endpoint.Endpoint
}

// OpenNetwork binds the scope's sockets.
func OpenNetwork(config NetworkConfig) (*Network, error) {
	shared, err := endpoint.Open(endpoint.Config{
		Guard: config.Guard, PortMin: config.PortMin, PortMax: config.PortMax, PublicAddr: config.PublicAddr,
		Interfaces: config.Interfaces, RelayOnly: config.RelayOnly, Log: config.Log,
	})
	return &Network{config, shared}, err
}

// Prepare learns the public address ahead of the next link.
func (n *Network) Prepare(snapshot ice.Snapshot) { n.endpoint.Prepare(snapshot) }

// RelayErr returns why no relay could be allocated, or nil.
func (n *Network) RelayErr() error { return n.endpoint.RelayErr() }

// Close releases the sockets. Close the links first.
func (n *Network) Close() { n.endpoint.Close() }

func (n *Network) connect(config Config, hungUp func(), backlog func() int) (*webrtc.PeerConnection, *paths, error) {
	certificate, err := n.config.Certificates.current()
	if err != nil {
		return nil, nil, err
	}
	p := &paths{n.endpoint, n.endpoint.NewFlow(config.Notify, backlog), n.config.Guard}
	p.flow.ExpectRelay(!config.NoRelay)
	settings := tunedSettings()
	settings.LoggerFactory = pionlog.Factory(n.config.Log)
	settings.SetNet(endpoint.Network())
	settings.SetICEUDPMux(p.flow)
	settings.SetICEBindingRequestHandler(p.flow.HandleCheck)
	if config.PeerLeads {
		_ = settings.SetAnsweringDTLSRole(webrtc.DTLSRoleServer) // Fails only for other roles.
	}
	api := webrtc.NewAPI(webrtc.WithSettingEngine(settings),
		webrtc.WithMediaEngine(&webrtc.MediaEngine{}), webrtc.WithInterceptorRegistry(&interceptor.Registry{}))
	pc, err := api.NewPeerConnection(webrtc.Configuration{Certificates: []webrtc.Certificate{*certificate}})
	if err != nil {
		_ = p.flow.Close()
		return nil, nil, err
	}
	pc.SCTP().OnClose(func(error) { hungUp() })
	return pc, p, nil
}

// paths is a link's side of ICE.
type paths struct {
	endpoint *endpoint.Endpoint
	flow     *endpoint.Flow
	guard    netguard.Guard
}

func (p *paths) gather(_ *webrtc.PeerConnection, snapshot ice.Snapshot, doubt bool) {
	p.endpoint.Gather(snapshot, doubt)
}

func (p *paths) restarting() { p.flow.ExpectRelay(true) }

func (p *paths) candidates() []string { return p.endpoint.Candidates() }

func (p *paths) setLocal(d Description) {
	p.flow.SetLocal(endpoint.Credentials{Ufrag: d.Ufrag, Password: d.password})
}

func (p *paths) setRemote(d Description, controlling bool) {
	p.flow.SetRemote(endpoint.Credentials{Ufrag: d.Ufrag, Password: d.password}, controlling, d.Hello != nil && d.Hello.Steers)
}

// admit passes over names, such as a browser's .local ones. The browser's own
// checks reveal its address without multicast.
func (p *paths) admit(candidate string) bool {
	addr, relay, ok := parseCandidate(p.guard, candidate)
	if ok = ok && addr.IsValid(); ok {
		p.flow.AddRemote(addr, relay)
	}
	return ok
}

func (p *paths) interrupted() bool { return p.flow.Status().Interrupted }

func (p *paths) stats() Stats {
	status := p.flow.Status()
	return Stats{Relayed: status.Relayed, RTT: status.RTT, Loss: status.Loss}
}

func (p *paths) close(pc *webrtc.PeerConnection) {
	// If the association ends just as it is closed, pion waits for a timer while
	// holding a mutex that its accept loop wants, which stops virtual time for good.
	// So nothing more is let in, and whatever is in is given a moment to finish.
	p.flow.Deafen()
	time.Sleep(time.Nanosecond)
	_ = pc.GracefulClose() // Its errors are those of a peer that has gone already.
	_ = p.flow.Close()
}

func congestionWindow(pc *webrtc.PeerConnection) uint64 {
	return uint64(pc.SCTP().Stats().CongestionWindow)
}

// lacksRelay is false, since a relay that comes late joins the links that exist.
func (*paths) lacksRelay() bool { return false }

func (*paths) watchChannel(channel *webrtc.DataChannel, drained func(), opened func(stream, error)) {
	channel.OnBufferedAmountLow(drained)
	channel.OnOpen(func() { opened(channel.Detach()) })
}

// Certificates keeps one DTLS certificate for all of a client's links. The
// zero value is ready to use.
type Certificates struct {
	mu          sync.Mutex
	certificate *webrtc.Certificate
}

func (c *Certificates) current() (*webrtc.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.certificate != nil && time.Until(c.certificate.Expires()) > 24*time.Hour {
		return c.certificate, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err == nil {
		c.certificate, err = webrtc.GenerateCertificate(key)
	}
	return c.certificate, err
}
