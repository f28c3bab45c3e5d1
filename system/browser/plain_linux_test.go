//go:build system

package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/system/browser/puppet"
)

// chat is the page of examples/plainjs, used through its forms.
type chat struct{ *tab }

func (m *laptop) chat() chat { return chat{m.open(m.lab.secure.URL + "/plainjs/")} }

func (c chat) fill(field, text string) {
	eval[chromedp.Void](c.tab, fmt.Sprintf(`Object.assign(document.getElementById(%q), {value: %s}).dispatchEvent(new Event("input"))`, field, must(json.Marshal(text))))
}

func (c chat) submit(form string) {
	eval[chromedp.Void](c.tab, fmt.Sprintf(`document.getElementById(%q).requestSubmit()`, form))
}

func (c chat) text(element string) string {
	return eval[string](c.tab, fmt.Sprintf(`document.getElementById(%q).textContent`, element))
}

func (c chat) shows(element, text string) {
	c.lab.t.Helper()
	c.lab.eventually(element+" shows "+text, func() bool { return strings.Contains(c.text(element), text) })
}

func (c chat) enter(server, room, status string) {
	c.lab.t.Helper()
	c.fill("server", server)
	c.fill("room", room)
	c.submit("enter")
	c.shows("status", status)
}

// awaitReliable reads up to the next event that is not an unreliable message.
func (p *player) awaitReliable() puppet.Event {
	for {
		if event := p.do(puppet.Command{Op: puppet.Next}).Event; event.Channel != client.Unreliable {
			return event
		}
	}
}

func (p *player) say(channel client.Channel, text string) {
	p.do(puppet.Command{Op: puppet.Say, Channel: channel, Text: text})
}

// converse has the page and p, which are linking, talk on both channels.
func (c chat) converse(p *player) (page client.PeerID) {
	t := c.lab.t
	page = p.awaitReliable().Peer
	if c.shows("log", string(p.id[len(p.id)-6:])+" joined"); !p.peer(page).Plain {
		t.Error("the page is taken for a roomlink peer")
	}
	c.lab.eventually("a draft arrives", func() bool {
		c.fill("text", "draft")
		return p.try(puppet.Command{Op: puppet.Next, Timeout: time.Second}).Event == message(page, client.Unreliable, []byte("draft"))
	})
	c.lab.eventually("a draft is shown", func() bool {
		p.say(client.Unreliable, "<b>draft</b>")
		return strings.HasSuffix(c.text("draft"), "<b>draft</b>")
	})
	for _, text := range []string{`<img src=x onerror="throw 1"> héllo`, strings.Repeat("x", 256<<10)} {
		p.say(client.Reliable, text)
		c.shows("log", string(p.id[len(p.id)-6:])+": "+text)
		c.fill("text", text)
		c.submit("say")
		if got := p.awaitReliable(); got != message(page, client.Reliable, []byte(text)) {
			t.Fatalf("event = %+v, want the page's %d bytes", got, len(text))
		}
	}
	c.fill("text", strings.Repeat("x", 256<<10+1))
	c.submit("say")
	c.shows("status", "too large")
	return page
}

// parts checks that what p sends just before it leaves reaches the page.
func (c chat) parts(p *player) {
	for range 4 {
		p.say(client.Reliable, strings.Repeat(" ", 200_000))
	}
	p.say(client.Reliable, "goodbye")
	p.do(puppet.Command{Op: puppet.Leave})
	c.shows("log", "goodbye"+string(p.id[len(p.id)-6:])+" left")
}

func TestPlainPageJoins(t *testing.T) {
	inLab(t, func(l *lab) {
		url := l.signaling(server.Config{})
		for _, kind := range []string{"native", "wasm"} {
			host, page := l.of(kind, 0, on(url)), l.laptops[1].chat()
			page.enter(url, "123e4567-e89b-42d3-a456-426614174000", "Nobody hosts")
			room := string(must(invite.Parse(host.host(true))).Room)
			page.enter(url, ` "`+strings.ToUpper(room)+`" `, "In room "+room)
			first := page.converse(host)

			page.do(chromedp.Reload())
			host.awaitDeparture(first)
			page.enter(url, room, "In room "+room)
			page.converse(host)
			page.parts(host)
		}
	})
}

func TestPlainPageHosts(t *testing.T) {
	inLab(t, func(l *lab) {
		url := l.signaling(l.withRelay(server.Config{}))
		for _, kind := range []string{"native", "wasm"} {
			joiner, page := l.of(kind, 0, on(url)), l.laptops[1].chat()
			page.enter(url, "", "In room ")
			joiner.do(puppet.Command{Op: puppet.Join, Invite: strings.TrimPrefix(page.text("status"), "In room ")})
			page.converse(joiner)
			page.parts(joiner)
		}
	})
}

func TestPlainPageKeepsALinkThroughASignalingBlip(t *testing.T) {
	inLab(t, func(l *lab) {
		handler := l.handler(server.Config{})
		sockets := make(chan net.Conn, 16)
		url := l.serve(signalAddr, handler, true).URL
		flaky := l.serve(signalAddr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler.ServeHTTP(hijackWatcher{w, sockets}, r)
		}), true).URL
		joiner, page := l.of("native", 0, on(flaky)), l.laptops[1].chat()
		page.enter(url, "", "In room ")
		joiner.do(puppet.Command{Op: puppet.Join, Invite: strings.TrimPrefix(page.text("status"), "In room ")})
		page.shows("log", " joined")
		_ = (<-sockets).Close()
		l.eventually("the joiner is back", func() bool { return len(sockets) > 0 })
		time.Sleep(time.Second) // The page shows nothing when it hears of that.
		joiner.say(client.Reliable, "still here")
		if page.shows("log", "still here"); strings.Contains(page.text("log"), " left") {
			t.Errorf("the link was replaced: %s", page.text("log"))
		}
	})
}

// hijackWatcher reports the connection that becomes a WebSocket.
type hijackWatcher struct {
	http.ResponseWriter
	sockets chan<- net.Conn
}

func (h hijackWatcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err == nil {
		h.sockets <- conn
	}
	return conn, buffered, err
}
