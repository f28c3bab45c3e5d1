//go:build system

package browser

import (
	"context"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/server"
	"github.com/roomlink/roomlink/system/browser/puppet"
)

// awaitDeparture passes over everything up to a peer's PeerLeft, and returns its cause.
func (p *player) awaitDeparture(id client.PeerID) client.Cause {
	p.lab.t.Helper()
	for {
		if event := p.do(puppet.Command{Op: puppet.Next}).Event; event.Kind == client.PeerLeft && event.Peer == id {
			return event.Cause
		}
	}
}

func TestReloadAndClose(t *testing.T) {
	inLab(t, func(l *lab) {
		url := l.signaling(server.Config{})
		for _, open := range []bool{false, true} {
			first, second, native := l.laptops[0].wasm(on(url)), l.laptops[1].wasm(on()), l.native(on())
			invite := first.host(open)
			second.join(invite, first)
			native.join(invite, first, second)
			// The host reloads, then a member. Each comes back with its key.
			for _, turn := range [][2]*player{{first, second}, {second, first}} {
				reloaded, other, began := turn[0], turn[1], time.Now()
				reloaded.tab.do(chromedp.Reload())
				for _, witness := range []*player{native, other} {
					t.Log("after a reload:", witness.awaitDeparture(reloaded.id), time.Since(began))
					if reloaded == first {
						witness.expect(puppet.Event{Kind: client.HostChanged, Peer: native.id})
					}
				}
				reloaded.start()
				reloaded.join(invite, native, other)
				talk(hello, first, second, native)
			}
			began := time.Now()
			second.tab.close()
			if cause := native.awaitDeparture(second.id); cause != client.Closed {
				t.Errorf("the closed tab left as %q", cause)
			}
			t.Log("after a tab has closed:", first.awaitDeparture(second.id), time.Since(began))
			talk(hello, first, native)
			first.tab.close()
		}
	})
}

// Every timeout of the room and the server runs out several times over meanwhile.
func TestHiddenTabStaysInTheRoom(t *testing.T) {
	const timeout = 2 * time.Second
	inLab(t, func(l *lab) {
		settings := on(l.signaling(server.Config{PeerTimeout: timeout}))
		settings.Grace = timeout
		host, native := l.laptops[0].wasm(settings, chromedp.WithNewWindow(false)), l.native(settings)
		invite := host.host(false)
		native.join(invite, host)

		l.laptops[0].open("about:blank", chromedp.WithNewWindow(false))
		host.tab.await(`document.visibilityState === "hidden"`)
		// Chromium slows a hidden page's timers. This is the extreme: none fires.
		eval[chromedp.Void](host.tab, `for (let id = setTimeout(() => {}); id > 0; id--) clearTimeout(id); setTimeout = setInterval = () => 0`)
		time.Sleep(5 * timeout)
		talk([]int{5, 4 << 20}, host, native)
		late := l.laptops[1].wasm(settings)
		late.join(invite, host, native)
		talk(hello, host, native, late)

		setState := func(state page.SetWebLifecycleStateState) {
			late.tab.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
				_, err := chromedp.Call(ctx, page.SetWebLifecycleState, page.SetWebLifecycleStateParams{State: state})
				return err
			}))
		}
		eval[chromedp.Void](late.tab, `document.onfreeze = () => { window.froze = true }`)
		setState(page.SetWebLifecycleStateStateFrozen)
		native.send(client.Reliable, 1000)
		host.receive(native, client.Reliable, 1000)
		time.Sleep(5 * timeout)
		setState(page.SetWebLifecycleStateStateActive)
		late.tab.await("window.froze")
		late.receive(native, client.Reliable, 1000)
		talk(hello, host, native, late)
	})
}

func TestPulledCable(t *testing.T) {
	inLab(t, func(l *lab) {
		settings := on(l.signaling(server.Config{}))
		native, browser := l.native(settings), l.laptops[0].wasm(settings)
		browser.join(native.host(false), native)
		// notices has p send, as a game does, until it hears of the interruption.
		notices := func(p *player) (sent int) {
			began := time.Now()
			l.eventually("the silence is noticed", func() bool {
				sent++
				p.send(client.Reliable, 10)
				return p.try(puppet.Command{Op: puppet.Next, Timeout: 50 * time.Millisecond}).Event.Kind == client.PeerInterrupted
			})
			t.Logf("noticed after %v (by a browser: %t)", time.Since(began), p == browser)
			return sent
		}
		for _, pair := range [][2]*player{{browser, native}, {native, browser}} {
			l.laptops[0].setCable(false)
			sent := notices(pair[0])
			l.laptops[0].setCable(true)
			pair[0].expect(puppet.Event{Kind: client.PeerResumed, Peer: pair[1].id})
			for range sent {
				pair[1].receive(pair[0], client.Reliable, 10)
			}
			talk(hello, native, browser)
		}
		l.laptops[0].setCable(false)
		native.expect(puppet.Event{Kind: client.PeerLeft, Peer: browser.id, Cause: client.Lost})
		if cause := browser.awaitDeparture(native.id); cause != client.Lost {
			t.Errorf("the browser's host left as %q", cause)
		}
	})
}
