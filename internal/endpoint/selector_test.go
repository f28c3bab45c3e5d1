package endpoint

import (
	"slices"
	"testing"
	"time"

	"github.com/pion/stun/v4"
)

const testRTT = 50 * time.Millisecond

// course drives a selector as a flow does, against paths that work or do not.
type course struct {
	selector
	direct, spare, ours, theirs, both *path

	now    time.Time
	works  map[*path]bool
	probes map[*path]int
}

func newCourse() *course {
	socket, relay := route{slot: &slot{}}, route{slot: &slot{relay: true}}
	c := &course{
		direct: &path{route: socket}, spare: &path{route: socket},
		ours: &path{route: relay}, theirs: &path{route: socket, toRelay: true}, both: &path{route: relay, toRelay: true},
		now: time.Unix(1, 0), works: map[*path]bool{}, probes: map[*path]int{},
	}
	c.steering, c.rtt, c.paths = true, testRTT, []*path{c.both, c.theirs, c.ours, c.spare, c.direct}
	c.sweepSoon(c.now)
	return c
}

// run ticks only when the selector asks to, so a missed deadline shows.
func (c *course) run(span time.Duration) {
	end := c.now.Add(span)
	for {
		probes, next := c.tick(c.now)
		answered := false
		for _, p := range probes {
			id := stun.NewTransactionID()
			c.probes[p]++
			if c.asking(p, id, c.now.Add(-testRTT)); c.works[p] {
				if answered = true; c.answered(p, id, c.now) {
					c.use(p, c.now)
				}
			}
		}
		switch {
		case answered:
		case next.IsZero() || next.After(end):
			c.now = end
			return
		default:
			c.now = next
		}
	}
}

func TestSelectorEndsOnTheFewestRelays(t *testing.T) {
	c := newCourse()
	for _, better := range []*path{c.both, c.ours, c.direct} {
		c.works[better] = true
		if c.run(maxUpgradeInterval); c.current != better {
			t.Fatalf("stayed on %d relays when %d would do", c.current.relays(), better.relays())
		}
		c.run(time.Hour)
	}
}

func TestSelectorProbesOnlyWhatWouldBeBetter(t *testing.T) {
	c := newCourse()
	c.works[c.ours] = true
	c.use(c.ours, c.now)
	c.run(10 * time.Minute)
	if got := c.probes[c.direct]; got < 60 || got > 80 || c.probes[c.theirs]+c.probes[c.both] > 0 {
		t.Errorf("on a relay: %d direct probes, and in all %v", got, c.probes)
	}
	c.works[c.direct], c.probes = true, map[*path]int{}
	c.use(c.direct, c.now)
	c.run(time.Minute)
	if delete(c.probes, c.direct); len(c.probes) > 0 {
		t.Errorf("beside a healthy direct path: %v", c.probes)
	}
}

func TestSelectorLeavesAQuietPathBeforeItInterrupts(t *testing.T) {
	c := newCourse()
	c.use(c.direct, c.now)
	c.works[c.theirs] = true
	c.sent(c.now)
	if c.run(quietBeforeProbe); len(c.probes) > 0 {
		t.Fatal("it probed while an acknowledgement could be on its way")
	}
	if c.run(quietBeforeSuspect - quietBeforeProbe); c.probes[c.direct] != 3 || c.current != c.direct {
		t.Fatalf("%d probes of the current path, want 3 and no move yet", c.probes[c.direct])
	}
	if c.run(2 * testRTT); c.current != c.theirs || c.interrupted {
		t.Errorf("on %d relays, interrupted %v", c.current.relays(), c.interrupted)
	}
}

func TestSelectorInterruptsAndResumes(t *testing.T) {
	for steering, patience := range map[bool]time.Duration{true: quietBeforeInterrupt, false: quietWithoutSteering} {
		c := newCourse()
		c.steering = steering
		c.use(c.direct, c.now)
		c.sent(c.now)
		if c.run(patience); c.interrupted {
			t.Error("interrupted before a round trip more had passed")
		}
		if c.run(testRTT); !c.interrupted || steering != (c.probes[c.spare] > 0) {
			t.Errorf("steering %v: interrupted %v, probes %v", steering, c.interrupted, c.probes)
		}
		c.heard(c.spare, c.now)
		if c.run(time.Millisecond); !c.interrupted {
			t.Error("a packet on another path resumed the link")
		}
		c.heard(c.direct, c.now)
		if c.run(time.Millisecond); c.interrupted {
			t.Error("a packet on the current path did not resume the link")
		}
	}
}

func TestSelectorFollowsOnlyTheLeaderAndNeverToWorse(t *testing.T) {
	for _, leading := range []bool{true, false} {
		c := newCourse()
		c.leading, c.works = leading, map[*path]bool{c.ours: true, c.theirs: true, c.both: true}
		c.use(c.ours, c.now)
		for _, p := range []*path{c.both, c.theirs} {
			c.carried(p, c.now)
			if c.run(time.Second); (c.current == p) != (!leading && p == c.theirs) {
				t.Errorf("leading %v: on path %d after data on path %d", leading, slices.Index(c.paths, c.current), slices.Index(c.paths, p))
			}
		}
	}
}

func TestSelectorTimesOnlyItsOwnQuestions(t *testing.T) {
	c, id := newCourse(), stun.NewTransactionID()
	c.use(c.direct, c.now)
	c.asking(c.direct, id, c.now)
	c.answered(c.direct, stun.NewTransactionID(), c.now.Add(time.Hour))
	for range 2 {
		c.answered(c.direct, id, c.now.Add(testRTT+40*time.Millisecond))
	}
	if want := testRTT + 10*time.Millisecond; c.rtt != want {
		t.Errorf("RTT %v, want %v", c.rtt, want)
	}
}
