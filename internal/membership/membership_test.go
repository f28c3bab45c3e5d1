package membership

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/invite"
)

// hosted returns host "h" with these members seated in order.
func hosted(members ...Member) *State {
	s := Found(Member{ID: "h"}, Rules{Seats: 5}, nil, nil)
	for _, member := range members {
		member, _ = s.Reserve(member, invite.Code{})
		s.Seat(member)
	}
	return &s
}

func follower(self identity.PeerID, host *State) *State {
	return &State{Self: self, Following: host.Self, Roster: host.Roster}
}

func TestRandomChangesKeepTheRosterValid(t *testing.T) {
	for seed := range uint64(200) {
		chance, s := rand.New(rand.NewPCG(seed, 0)), hosted()
		held := map[identity.PeerID]Member{}
		for range 100 {
			id := identity.PeerID(fmt.Sprint(chance.IntN(9)))
			snapshot, before := s.Roster, fmt.Sprint(s.Roster)
			member, reserved := held[id]
			delete(held, id)
			switch step := chance.IntN(12); {
			case step < 6 && reserved:
				s.Seat(member)
			case step < 8:
				if member, refusal := s.Reserve(Member{ID: id}, invite.Code{}); refusal == "" {
					held[id] = member
				}
			case step < 11:
				s.Release(id)
				s.Drop(id, step == 8)
			default:
				s.Ban(id)
			}
			if err := s.Roster.validate(); err != nil || fmt.Sprint(snapshot) != before {
				t.Fatalf("seed %d: %v, or an earlier snapshot has changed: %+v", seed, err, s.Roster)
			}
			for _, member := range s.Roster.Members {
				if old, ok := snapshot.Member(member.ID); ok && old.Seat != member.Seat {
					t.Fatalf("seed %d: %s changed seats", seed, member.ID)
				}
			}
		}
	}
}

func TestKnownKeysPassALockAndANewCode(t *testing.T) {
	s := hosted(Member{ID: "stays"}, Member{ID: "vanishes"}, Member{ID: "leaves"}, Member{ID: "banned"})
	s.Drop("vanishes", true)
	s.Drop("leaves", false)
	s.Ban("banned")
	s.Roster.Locked, s.Roster.Codes = true, []Access{{Code: invite.Code{ID: 1, Secret: [24]byte{1}}}}
	s.Rekey(invite.Code{ID: 1, Secret: [24]byte{3}}, "")
	for _, test := range []struct {
		id   identity.PeerID
		code byte
		want Refusal
	}{{"stays", 1, ""}, {"vanishes", 1, ""}, {"leaves", 1, CodeRetired}, {"leaves", 3, Locked}, {"banned", 3, Removed}} {
		if _, got := s.Reserve(Member{ID: test.id}, invite.Code{ID: 1, Secret: [24]byte{test.code}}); got != test.want {
			t.Errorf("%s with code %d: got %q, want %q", test.id, test.code, got, test.want)
		}
	}
}

func TestSuccessionPrefersNativeMembersAndSkipsPlainOnes(t *testing.T) {
	s := follower("browser", hosted(Member{ID: "plain", Plain: true}, Member{ID: "browser", Browser: true}, Member{ID: "a"}, Member{ID: "b"}))
	for _, want := range []identity.PeerID{"a", "b", "browser"} {
		if !s.Skip(true) || s.Following != want {
			t.Fatalf("following %s, want %s", s.Following, want)
		}
	}
	if !s.Hosting() || len(s.Roster.Members) != 1 || s.Roster.validate() != nil {
		t.Fatalf("got %+v", s.Roster)
	}
}

func TestOnlyTheFollowedPeerIsObeyed(t *testing.T) {
	host := hosted(Member{ID: "a"}, Member{ID: "b"})
	a, b := follower("a", host), follower("b", host)
	a.Skip(true)
	if adopted, err := b.Adopt("a", a.Roster); adopted || err != nil {
		t.Fatalf("before losing the host: %t, %v", adopted, err)
	}
	b.Skip(true)
	if adopted, err := b.Adopt("a", a.Roster); !adopted || err != nil {
		t.Fatalf("after losing the host: %t, %v", adopted, err)
	}
}

func TestYields(t *testing.T) {
	for _, test := range []struct {
		senior, junior int // how many members each side has
		seniorYields   bool
	}{{1, 1, false}, {2, 2, false}, {2, 1, false}, {1, 2, true}} {
		senior := hosted(Member{ID: "j"}, Member{ID: "withH"}, Member{ID: "withJ"})
		junior := follower("j", senior)
		junior.Skip(true)
		junior.Drop("withH", true)
		senior.Drop("j", true)
		senior.Drop("withJ", true)
		if test.senior == 1 {
			senior.Drop("withH", true)
		}
		if test.junior == 1 {
			junior.Drop("withJ", true)
		}
		if senior.Yields("j", test.junior == 1) != test.seniorYields || junior.Yields("h", test.senior == 1) == test.seniorYields {
			t.Errorf("%+v: the wrong side yields", test)
		}
		if senior.Yields("stranger", false) {
			t.Errorf("%+v: a stranger takes over", test)
		}
	}
}

func TestChain(t *testing.T) {
	const room = "123e4567-e89b-42d3-a456-426614174000"
	a, b, c := identity.FromSeed([32]byte{1}), identity.FromSeed([32]byte{2}), identity.FromSeed([32]byte{3})
	chain := Chain{}.Extend(a, room, b.ID()).Extend(b, room, c.ID())
	if !chain.Proves(room, a.ID(), c.ID()) || !chain.Proves(room, b.ID(), c.ID()) {
		t.Error("a true chain proves nothing")
	}
	for name, proves := range map[string]bool{
		"another holder": chain.Proves(room, a.ID(), b.ID()),
		"another room":   chain.Proves("other", a.ID(), c.ID()),
		"a gap":          chain[1:].Proves(room, a.ID(), c.ID()),
		"self-made":      Chain{}.Extend(c, room, c.ID()).Proves(room, a.ID(), c.ID()),
		"a short key":    Chain{{Host: []byte{1}}}.Proves(room, a.ID(), c.ID()),
	} {
		if proves {
			t.Errorf("%s is accepted", name)
		}
	}
}

// Whatever roster a host gets adopted, its successor can go on from it.
func FuzzRoster(f *testing.F) {
	seed, _ := cbor.Marshal(hosted(Member{ID: "a"}, Member{ID: "b", Plain: true}).Roster)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var roster Roster
		s := State{Self: "a", Following: "h"}
		if cbor.Unmarshal(data, &roster) != nil {
			return
		}
		if adopted, _ := s.Adopt("h", roster); !adopted {
			return
		}
		for !s.Hosting() {
			if !s.Skip(true) {
				return
			}
		}
		if member, refusal := s.Reserve(Member{ID: "new"}, invite.Code{}); refusal == "" {
			s.Seat(member)
		}
		if err := s.Roster.validate(); err != nil {
			t.Fatalf("%v: %+v", err, s.Roster)
		}
	})
}
