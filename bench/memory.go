//go:build unix

package main

import "time"

// idlePlayers make a mesh of 406 links.
const idlePlayers = 29

func memoryScenarios() []scenario { return []scenario{idleMesh(), idlePairs()} }

// idleMesh holds both ends of 406 links on loopback, each of which has carried a
// message both ways. Memory is the process's growth over the 812 ends, so it has a
// share of the clients and the server. All memory is what the Go runtime holds, or
// Node's resident set. CPU is taken over four silent seconds.
func idleMesh() scenario {
	heap := row{name: "memory/heap per link end", unit: kibibytes, target: 2}
	held := row{name: "memory/all memory per link end", unit: kibibytes, rivals: true}
	idle := row{name: "memory/idle CPU at 400 links", unit: ofOneCore, target: 2}
	return scenario{rows: []row{heap, held, idle}, baseline: stock, reps: 3, run: func(t *trial) {
		count := size(t, idlePlayers, 3)
		ends := count * (count - 1)
		if t.side == datachannel {
			t.add(held, t.askNode("memory", ends/2)/1024)
			return
		}
		v := onLoopback(t)
		heapBefore, heldBefore := settledMemory()
		players := v.gather(count)
		for _, p := range players {
			p.onMessage(unexpected)
		}
		time.Sleep(size(t, 2*time.Second, 0))
		heapAfter, heldAfter := settledMemory()
		t.add(heap, (heapAfter-heapBefore)/float64(ends)/1024)
		t.add(held, (heldAfter-heldBefore)/float64(ends)/1024)
		t.add(idle, cpuShare(func() { time.Sleep(size(t, 4*time.Second, 10*time.Millisecond)) }))
	}}
}

// idlePairs shows what a mesh spreads thin: it holds 50 rooms of two, where a link
// end has a client, its sockets and its place on the server to itself.
func idlePairs() scenario {
	r := row{name: "memory/heap per player in rooms of two", unit: kibibytes}
	return scenario{rows: []row{r}, baseline: stock, reps: 3, run: func(t *trial) {
		empty, rooms := onLoopback(t), size(t, 50, 2)
		before, _ := settledMemory()
		for range rooms {
			for _, p := range new(*empty).gather(2) {
				p.onMessage(unexpected)
			}
		}
		after, _ := settledMemory()
		t.add(r, (after-before)/float64(2*rooms)/1024)
	}}
}
