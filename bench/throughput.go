//go:build unix

package main

import (
	"runtime"
	"strings"
	"time"

	"github.com/roomlink/roomlink/roomtest"
)

const (
	smallMessage = 64
	bulkMessage  = 16 << 10
	bulkBytes    = 4 << 20
)

func throughputScenarios() []scenario {
	return []scenario{
		messageRate(row{name: "throughput/64 B messages", unit: perSecond, target: 5, rivals: true}, smallMessage, 1),
		messageRate(row{name: "throughput/16 KiB messages", unit: megabytesPS, target: 1.3, rivals: true}, bulkMessage, bulkMessage/1e6),
		loneMessage(),
		ownAllocations(),
		lossyBulk(row{name: "throughput/bulk at 1% loss, 10 Mbit/s cap", unit: megabytesPS, target: 1.8}, 10e6),
		lossyBulk(row{name: "throughput/bulk at 1% loss, no cap", unit: megabytesPS, target: 2.5}, 0),
	}
}

// messageRate floods one reliable channel on loopback for a second, after a
// quarter of that to warm up. Each message adds worth to the figure. Stock pion
// runs with each of its two buffers, and the better one counts.
func messageRate(r row, messageBytes int, worth float64) scenario {
	return scenario{rows: []row{r}, baseline: stock, reps: 5, run: func(t *trial) {
		span := size(t, time.Second, 10*time.Millisecond)
		if t.side == datachannel {
			t.add(r, t.askNode("rate", messageBytes, int(span.Milliseconds()))*worth)
			return
		}
		rateWith := func(buffer uint64) float64 {
			v := onLoopback(t)
			v.stockBuffer = buffer
			s := openStream(v, messageBytes)
			s.flood(span / 4)
			return s.flood(span) * worth
		}
		rate := rateWith(shallowBuffer)
		if t.side == stock {
			rate = max(rate, rateWith(deepBuffer))
		}
		t.add(r, rate)
	}}
}

// loneMessage takes the median one-way time of 500 reliable messages of 64 bytes
// on loopback, each sent a millisecond after the last has arrived.
func loneMessage() scenario {
	r := row{name: "throughput/lone message", unit: microseconds, target: 1}
	return scenario{rows: []row{r}, baseline: stock, reps: 5, run: func(t *trial) {
		s := openStream(onLoopback(t), smallMessage)
		t.addTime(r, medianTime(size(t, 500, 5), func() time.Duration {
			time.Sleep(time.Millisecond)
			return s.transfer(1)
		}))
	}}
}

// lossyBulk times 4 MiB in messages of 16 KiB at 50 ms RTT, on a link that was
// made before the loss began.
func lossyBulk(r row, bandwidth int64) scenario {
	return scenario{rows: []row{r}, baseline: stock, reps: 7, waits: true, run: func(t *trial) {
		v := inWorld(t, roomtest.Config{RTT: rtt})
		s := openStream(v, bulkMessage)
		v.world.SetConditions(roomtest.Config{RTT: rtt, Loss: 0.01, Bandwidth: bandwidth})
		t.add(r, bulkSpeed(t, s))
	}}
}

// bulkSpeed sends 4 MiB on a stream of bulk messages, and returns the MB/s.
func bulkSpeed(t *trial, s *stream) float64 {
	count := size(t, bulkBytes/bulkMessage, 1)
	return float64(count*bulkMessage) / 1e6 / s.transfer(count).Seconds()
}

// ownAllocations profiles every allocation while 64-byte messages go over a warm
// link, and counts those that roomlink makes and pion does not, at both ends.
// "None" is taken as under one in a hundred messages.
func ownAllocations() scenario {
	flooded := row{name: "throughput/own allocations per message, in a flood", unit: allocations, limit: 0.01}
	lone := row{name: "throughput/own allocations per message, one at a time", unit: allocations, limit: 0.01}
	return scenario{rows: []row{flooded, lone}, reps: 1, run: func(t *trial) {
		runtime.MemProfileRate = 1
		s := openStream(onLoopback(t), smallMessage)
		measure := func(r row, batches, batch int) {
			var before int64
			for range 2 { // The first pass warms up.
				before = countOwnAllocations()
				for range batches {
					s.transfer(batch)
				}
			}
			t.add(r, float64(countOwnAllocations()-before)/float64(batches*batch))
		}
		measure(flooded, 1, size(t, 500_000, 100))
		measure(lone, size(t, 3000, 10), 1)
	}}
}

func countOwnAllocations() (count int64) {
	runtime.GC() // The profile is as of the last collection.
	n, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, 2*n)
	n, complete := runtime.MemProfile(records, true)
	if !complete {
		fail("the heap profile doubled while it was read")
	}
	for _, record := range records[:n] {
		if madeByRoomlink(record.Stack()) {
			count += record.AllocObjects
		}
	}
	return count
}

// madeByRoomlink reports whether the SDK is nearer to the top of stack than pion is.
func madeByRoomlink(stack []uintptr) bool {
	const module = "github.com/roomlink/roomlink/"
	for frames, more := runtime.CallersFrames(stack), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "github.com/pion/") {
			return false
		}
		if strings.HasPrefix(frame.Function, module) {
			return !strings.HasPrefix(frame.Function, module+"bench.") // This package, in a test.
		}
	}
	return false
}
