package server

import (
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/roomlink/roomlink/internal/wire"
)

func TestDrainSendsWholeRoomsAwayInTurn(t *testing.T) {
	for within, wantGap := range map[time.Duration]time.Duration{time.Minute: 2 * dismissalPace, 100 * time.Millisecond: 10 * time.Millisecond} {
		inBubble(t, Config{}, func(t *testing.T, h *harness) {
			var rooms [][2]*client
			for range 10 {
				scope := wire.NewRoomID().Scope()
				rooms = append(rooms, [2]*client{h.memberFrom("", scope), h.memberFrom("", scope)})
				_, _ = rooms[len(rooms)-1][0].take()
			}
			var draining sync.WaitGroup
			defer draining.Wait()
			draining.Go(func() { h.server.Drain(t.Context(), within) })
			for left := len(rooms) - 1; left >= 0; left-- {
				rooms = slices.DeleteFunc(rooms, func(pair [2]*client) bool {
					frames, err := pair[0].take()
					if err != nil {
						pair[1].expectOnlyClose(websocket.StatusGoingAway, "")
					}
					if len(frames) > 0 {
						t.Errorf("heard %s", frames)
					}
					return err != nil
				})
				if len(rooms) != left {
					t.Fatalf("within %v: %d rooms are left, want %d", within, len(rooms), left)
				}
				h.expectStatus("", testScope, http.StatusServiceUnavailable)
				time.Sleep(wantGap)
			}
		})
	}
}

func TestADismissedRoomStillRefusesReplays(t *testing.T) {
	inBubble(t, Config{}, func(t *testing.T, h *harness) {
		stays := h.memberFrom("", wire.NewRoomID().Scope())
		first, _, _ := h.dial(testPath, websocket.DialOptions{})
		register := registerFrame(first.key, testScope)
		first.listen(0).send(register)
		_, _ = first.take()
		h.server.Dismiss(t.Context(), 0, func(scope Scope) bool { return scope == testScope })
		first.expectOnlyClose(websocket.StatusGoingAway, "")
		stays.expect()

		replay, _, _ := h.dial(testPath, websocket.DialOptions{})
		replay.listen(0).send(register)
		if _, err := replay.take(); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
			t.Errorf("a replayed proof: %v", err)
		}
		h.memberFrom("", testScope).expect()
	})
}
