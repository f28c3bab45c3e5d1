package link

import (
	"slices"
	"strings"
	"sync"
	"syscall/js"

	"github.com/pion/stun/v4"
	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client/ice"
	"github.com/roomlink/roomlink/internal/netguard"
)

// InBrowser says that the browser runs ICE, rather than package endpoint.
const InBrowser = true

// Network is what the links of one scope share, which in a browser is only the guard.
type Network struct{ guard netguard.Guard }

// Certificates is empty: the browser keeps its own.
type Certificates struct{}

// OpenNetwork returns the browser's network.
func OpenNetwork(config NetworkConfig) (*Network, error) { return &Network{config.Guard}, nil }

// Prepare does nothing: a browser gathers for each link.
func (*Network) Prepare(ice.Snapshot) {}

// RelayErr is nil: the browser does not say.
func (*Network) RelayErr() error { return nil }

// Close has nothing to release.
func (*Network) Close() {}

func (n *Network) connect(config Config, hungUp func(), _ func() int) (*webrtc.PeerConnection, *paths, error) {
	p := &paths{guard: n.guard, notify: config.Notify}
	pc, err := webrtc.NewPeerConnection(webrtc.Configuration{ICETransportPolicy: config.Snapshot.Configuration().ICETransportPolicy})
	if err != nil {
		return nil, nil, err
	}
	p.pc = pc.JSValue()
	p.listen(p.pc, "icecandidate", p.onCandidate)
	// A tab that is closed would otherwise fall silent without a word. The room is
	// not told, or it would tell its other links that this peer had gone.
	p.listen(js.Global(), "pagehide", func(js.Value) { p.pc.Call("close") })
	p.watch(hungUp)
	return pc, p, nil
}

// paths is a link's side of ICE. The browser calls its handlers from the event
// loop, so neither they nor any holder of mu may wait for the browser.
type paths struct {
	pc     js.Value
	guard  netguard.Guard
	notify func()

	mu       sync.Mutex
	releases []func()
	closed   bool
	ufrag    string
	gathered []string
	// configured says that the browser has been given a relay, and relayed that it
	// had one when it last began to gather.
	configured, relayed bool
	health              health
}

// listen handles target's events until the link closes.
func (p *paths) listen(target js.Value, event string, handle func(event js.Value)) {
	handler := js.FuncOf(func(_ js.Value, args []js.Value) any {
		handle(args[0])
		return nil
	})
	target.Call("addEventListener", event, handler)
	p.onClose(func() {
		target.Call("removeEventListener", event, handler)
		handler.Release()
	})
}

func (p *paths) onClose(release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		release()
	} else {
		p.releases = append(p.releases, release)
	}
}

func (p *paths) close(pc *webrtc.PeerConnection) {
	_ = pc.Close() // A browser's close cannot fail.
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, release := range p.releases {
		release()
	}
	p.releases, p.closed = nil, true
}

// gather gives the browser the servers that the guard allows, for its next
// gathering. pion's SetConfiguration would refuse TURN.
func (p *paths) gather(_ *webrtc.PeerConnection, snapshot ice.Snapshot, _ bool) {
	// A browser throws if the link has closed, or at a URL that it does not take.
	// The servers in use then stay.
	defer func() { _ = recover() }()
	servers, relay := []any{}, false
	for _, server := range snapshot.Servers() {
		if uri, err := stun.ParseURI(server.URL); err == nil && p.guard.CheckHost(uri.Host, false) == nil {
			servers = append(servers, map[string]any{"urls": server.URL, "username": server.Username, "credential": server.Credential})
			relay = relay || server.IsRelay()
		}
	}
	config := p.pc.Call("getConfiguration")
	config.Set("iceServers", servers)
	p.pc.Call("setConfiguration", config)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.configured = relay
}

// lacksRelay reports whether a relay came too late for the gathering, and no
// path has been found without it.
func (p *paths) lacksRelay() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.configured && !p.relayed && !slices.Contains([]string{"connected", "completed"}, p.pc.Get("iceConnectionState").String())
}

func (p *paths) onCandidate(event js.Value) {
	candidate := event.Get("candidate")
	if candidate.IsNull() {
		return
	}
	text, ufrag := candidate.Get("candidate").String(), candidate.Get("usernameFragment")
	p.mu.Lock()
	defer p.mu.Unlock()
	// One from before a restart can still be on its way.
	if strings.Contains(strings.ToLower(text), " udp ") && (!ufrag.Truthy() || ufrag.String() == p.ufrag) {
		p.gathered = append(p.gathered, text)
		p.notify()
	}
}

func (*paths) restarting() {}

func (p *paths) candidates() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.gathered)
}

func (p *paths) setLocal(d Description) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.Ufrag != p.ufrag {
		p.ufrag, p.gathered, p.relayed = d.Ufrag, nil, p.configured
	}
}

func (*paths) setRemote(Description, bool) {}

func (p *paths) admit(candidate string) bool {
	_, _, ok := parseCandidate(p.guard, candidate)
	return ok
}
