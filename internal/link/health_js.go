package link

import (
	"syscall/js"
	"time"
)

const (
	sampleInterval = time.Second
	// quietSamples is how many samples in a row must show data sent and nothing
	// heard. One alone may be an acknowledgement, which gets no answer.
	quietSamples = 2
)

// health is what the browser's statistics have shown of the path in use.
type health struct {
	stats       Stats
	sent, heard float64
	sampledAt   time.Time
	quiet       int
}

// watch samples the statistics until the link closes. They show a silent peer
// several seconds before the browser's own state does.
func (p *paths) watch(hungUp func()) {
	tick := js.FuncOf(func(js.Value, []js.Value) any {
		if p.pc.Get("connectionState").String() == "closed" { // No event says so.
			hungUp()
		} else {
			p.sample(func() {})
		}
		return nil
	})
	interval := js.Global().Call("setInterval", tick, sampleInterval.Milliseconds())
	p.onClose(func() {
		js.Global().Call("clearInterval", interval)
		tick.Release()
	})
}

// sample asks for the statistics, and calls done once they are taken in.
func (p *paths) sample(done func()) {
	var settled js.Func
	settled = js.FuncOf(func(_ js.Value, args []js.Value) any {
		settled.Release()
		if args[0].InstanceOf(js.Global().Get("RTCStatsReport")) {
			p.record(args[0])
		}
		done()
		return nil
	})
	p.pc.Call("getStats").Call("then", settled, settled)
}

func (p *paths) record(report js.Value) {
	pair := selectedPair(report)
	if !pair.Truthy() {
		return
	}
	local, remote := report.Call("get", pair.Get("localCandidateId")), report.Call("get", pair.Get("remoteCandidateId"))
	p.mu.Lock()
	defer p.mu.Unlock()
	h := &p.health
	h.stats = Stats{Relayed: isRelay(local) || isRelay(remote), RTT: time.Duration(number(pair, "currentRoundTripTime") * float64(time.Second))}
	sent, heard := number(pair, "bytesSent"), number(pair, "bytesReceived")+number(pair, "responsesReceived")
	was := h.quiet >= quietSamples
	if heard != h.heard {
		h.quiet = 0
	} else if sent != h.sent && time.Since(h.sampledAt) > sampleInterval/2 {
		h.quiet++
	}
	if h.sent, h.heard, h.sampledAt = sent, heard, time.Now(); was != (h.quiet >= quietSamples) {
		p.notify()
	}
}

func selectedPair(report js.Value) js.Value {
	entries := js.Global().Get("Array").Call("from", report.Call("values"))
	for i := range entries.Length() {
		if id := entries.Index(i).Get("selectedCandidatePairId"); id.Truthy() {
			return report.Call("get", id)
		}
	}
	return js.Undefined()
}

// isRelay allows for a relay's candidate that has been learned anew as a reflexive one.
func isRelay(candidate js.Value) bool {
	return candidate.Truthy() && (candidate.Get("candidateType").String() == "relay" || candidate.Get("relayProtocol").Truthy())
}

// number returns zero for a figure that the browser leaves out.
func number(entry js.Value, name string) float64 {
	if value := entry.Get(name); value.Truthy() {
		return value.Float()
	}
	return 0
}

func (p *paths) interrupted() bool {
	state := p.pc.Get("connectionState").String()
	p.mu.Lock()
	defer p.mu.Unlock()
	return state == "disconnected" || state == "failed" || p.health.quiet >= quietSamples
}

func (p *paths) stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.health.stats
}
