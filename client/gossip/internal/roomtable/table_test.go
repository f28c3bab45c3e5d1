package roomtable

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/roomlink/roomlink/client/gossip/internal/limit"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/vectors"
	"github.com/roomlink/roomlink/internal/wire"
)

type sequence struct {
	vectors.Case
	RoomID wire.RoomID
	Steps  []struct {
		Note, Op, Verdict string
		Now               int64
		From              identity.PeerID
		DataHex           vectors.Hex
		PeersAfter        []identity.PeerID
	}
}

// The reference keeps one host for a room: the first to announce it, until that
// one closes or expires. We keep every host, so the vectors are compared with
// the peers of the host that the reference would have chosen.
func TestTableVectors(t *testing.T) {
	file := vectors.Load[struct {
		ChainID        string
		TableSequences []sequence
	}](t, "gossip.json")
	root := wire.Root("/open4wd/" + file.ChainID)
	vectors.Each(t, file.TableSequences, func(t *testing.T, c sequence) {
		table, sources := New("self"), limit.NewSources()
		table.Watch(c.RoomID)
		var chosen identity.PeerID
		for _, step := range c.Steps {
			now := time.UnixMilli(step.Now)
			if table.Peers(c.RoomID, chosen, now) == nil {
				chosen = ""
			}
			if step.Op == "sweep" {
				table.Sweep(now)
			} else {
				message, err := root.Decode(root.RoomsTopic(), step.DataHex)
				if err == nil {
					err = message.Verify(step.From, now)
				}
				if err == nil {
					err = sources.Admit(message.Signer, message.Nonce, now)
				}
				if (err == nil) != (step.Verdict == "accept") {
					t.Fatalf("%s: error = %v, want the verdict %s", step.Note, err, step.Verdict)
				}
				announce, announces := message.Payload.(wire.RoomAnnounce)
				if err == nil && table.Apply(message, step.DataHex, now) && announces && announce.Room == c.RoomID && chosen == "" {
					chosen = announce.Host
				}
			}
			if got := table.Peers(c.RoomID, chosen, now); !slices.Equal(got, step.PeersAfter) {
				t.Fatalf("%s: peers = %v, want %v", step.Note, got, step.PeersAfter)
			}
		}
	})
}

const ours wire.RoomID = "our room"

var epoch = time.UnixMilli(1e12)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func peer(i int) identity.PeerID { return identity.PeerID(fmt.Sprintf("z%047d", i)) }

func signed(signer identity.PeerID, when time.Time, payload wire.RoomPayload) wire.Gossip {
	return wire.Gossip{Signer: signer, Timestamp: when.UnixMilli(), Payload: payload}
}

func announce(room wire.RoomID, host identity.PeerID, when time.Time) wire.Gossip {
	return signed(host, when, wire.RoomAnnounce{Room: room, Host: host, TTL: time.Hour.Milliseconds()})
}

func hosts(table *Table, now time.Time) (found []identity.PeerID) {
	for entry := range table.Room(ours, now) {
		found = append(found, entry.Host)
	}
	return found
}

func TestNoLeaseIsLongerThanFiveMinutes(t *testing.T) {
	table := New("self")
	table.Apply(announce(ours, "live", at(0)), nil, at(0))
	table.Restore(announce(ours, "held", at(-100)), nil, at(0))
	for seconds, want := range map[int]int{200: 2, 201: 1, 300: 1, 301: 0} {
		if got := hosts(table, at(seconds)); len(got) != want {
			t.Errorf("hosts after %d s = %v", seconds, got)
		}
	}
	if table.Sweep(at(301)); table.claims != 0 || table.others.Len() != 0 {
		t.Errorf("%d claims outlived the sweep", table.claims)
	}
}

func TestAnOlderAnnouncementDoesNotReopenARoom(t *testing.T) {
	table := New("self")
	table.Apply(signed("host", at(10), wire.RoomClose{Room: ours}), nil, at(10))
	if table.Apply(announce(ours, "host", at(9)), nil, at(10)) || table.Restore(announce(ours, "host", at(10)), nil, at(10)) || hosts(table, at(10)) != nil {
		t.Error("the room was reopened")
	}
	if table.Apply(announce(ours, "host", at(11)), nil, at(11)); len(hosts(table, at(11))) != 1 {
		t.Error("a newer announcement was not taken")
	}
}

func TestStrangersCrowdOutNeitherOurClaimNorItsPresences(t *testing.T) {
	table := New("self")
	table.Watch(ours)
	table.Apply(announce(ours, "self", epoch), nil, epoch)
	for i := range 100 {
		table.Apply(signed(peer(i), epoch, wire.RoomPresence{Room: ours, Peer: peer(i), Host: "self", TTL: 1000}), nil, epoch)
		table.Apply(announce(ours, peer(i), epoch), nil, epoch)
	}
	table.Apply(announce(ours, "self", epoch), nil, epoch)
	peers := table.Peers(ours, "self", epoch)
	if got := hosts(table, epoch); len(got) != MaxHosts || len(peers) != 1+wire.MaxPresences || peers[1] != peer(0) {
		t.Errorf("%d hosts, and peers %v", len(got), peers)
	}
	if peers := table.Peers(ours, "self", at(2)); len(peers) != 1 {
		t.Errorf("peers after their leases = %v", peers)
	}
}

func TestMemoryStaysFlatOverManyRoomsAndSources(t *testing.T) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	base := heap()
	table, sources := New("self"), limit.NewSources()
	table.Watch(ours)
	table.Apply(announce(ours, "host", epoch), nil, epoch)
	var sizes []float64
	for i := range 100_000 {
		if err := sources.Admit(peer(i), wire.Nonce{}, epoch); err != nil {
			t.Fatal(err)
		}
		table.Apply(announce(wire.NewRoomID(), peer(i), epoch), make([]byte, 600), epoch)
		if (i+1)%20_000 == 0 {
			sizes = append(sizes, heap()-base)
		}
	}
	t.Logf("MiB after each 20,000 rooms: %.1f", sizes)
	if slices.Max(sizes) > 1.2*sizes[0] {
		t.Errorf("the heap grew: %.1f", sizes)
	}
	if all := slices.Collect(table.All(epoch)); len(all) != MaxClaims+1 || len(hosts(table, epoch)) != 1 {
		t.Errorf("%d claims are held, want a full table and the watched room", len(all))
	}
	runtime.KeepAlive(sources)
}
