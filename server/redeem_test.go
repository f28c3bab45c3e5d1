package server

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
)

var shortCode = wire.AccessCode{Ticket: testTicket, Short: testShort, Invite: "rl1secret"}

func TestShortCodeOnAnOpenServer(t *testing.T) {
	var log bytes.Buffer
	inBubble(t, Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}, func(t *testing.T, h *harness) {
		host := h.member(testScope, nil, shortCode, wire.AccessCode{Short: "FF-K7QM-92XD", Invite: "of another shard"})
		rival := h.member("room:12000000-e89b-42d3-a456-426614174000", nil, wire.AccessCode{Short: testShort, Invite: "rl1rival"})
		host.list(shortCode)
		got := h.redeem("", nil, wire.RedeemRequest{Short: " l2 k7qm-92xd\r\n"})
		if want := `{"room":"` + string(testScope) + `","invite":"rl1secret"}`; got.body != want || got.header.Get("Set-Cookie") != "" {
			t.Errorf("got %v", got)
		}
		host.list()
		rival.send(encode(wire.Leave{Sender: rival.key.ID()}))
		synctest.Wait()
		for short, status := range map[string]int{testShort: 404, "FF-K7QM-92XD": 404, "12-K7QM": 400, strings.Repeat("1", 600): 413} {
			if got := h.redeem("", nil, wire.RedeemRequest{Short: short}); got.status != status {
				t.Errorf("%.20s: got %v", short, got)
			}
		}
		if left := len(h.server.codes.rooms) + len(h.server.codes.awaited); left > 0 {
			t.Errorf("%d entries are left", left)
		}
	})
	if text := log.String(); strings.Count(text, "outcome=granted scope="+string(testScope)) != 1 || strings.Count(text, "outcome=unknown-code") != 2 {
		t.Errorf("audit:\n%s", text)
	}
}

func TestUnknownExpiredAndOfflineLookTheSame(t *testing.T) {
	onPrivate(t, func(t *testing.T, h *harness, _ *memoryStore) {
		h.member(testScope, bearer("good"), wire.AccessCode{Ticket: testTicket, Expires: time.Now().Add(time.Second)})
		gone := h.member(otherScope, bearer("good"), wire.AccessCode{Ticket: testTicket})
		gone.send(encode(wire.Leave{Sender: gone.key.ID()}))
		time.Sleep(time.Second)
		var answers []answer
		for _, c := range []struct {
			scope  wire.Scope
			ticket wire.Ticket
		}{{testScope, wire.Ticket{9}}, {testScope, testTicket}, {otherScope, testTicket}} {
			start := time.Now()
			got := h.redeem(c.scope, nil, wire.RedeemRequest{Ticket: c.ticket, WaitSec: 3})
			got.header.Set("Date", time.Since(start).String())
			if answers = append(answers, got); got.status != http.StatusNotFound || !reflect.DeepEqual(got, answers[0]) {
				t.Errorf("got %v, and first %v", got, answers[0])
			}
		}
	})
}

func TestFiveFailuresAMinute(t *testing.T) {
	onPrivate(t, func(t *testing.T, h *harness, _ *memoryStore) {
		h.member(testScope, bearer("good"), shortCode)
		try := func(from string, ticket wire.Ticket, want int) {
			t.Helper()
			if got := h.redeem(testScope, headers("X-Forwarded-For", from), wire.RedeemRequest{Ticket: ticket}); got.status != want {
				t.Errorf("from %s: got %v, want %d", from, got, want)
			}
		}
		for i := range failuresPerMinute {
			try("2001:db8::1", testTicket, 200)
			try(fmt.Sprint("2001:db8::", i+1), wire.Ticket{9}, 404)
		}
		try("2001:db8::99", wire.Ticket{9}, 429)
		try("2001:db8::99", testTicket, 429)
		try("2001:db8:0:1::1", testTicket, 200)
		time.Sleep(61 * time.Second)
		try("2001:db8::99", testTicket, 200)
	})
}

func TestAskingAgainIsFreeOnlyForTheSameCodeAndAMinute(t *testing.T) {
	onPrivate(t, func(t *testing.T, h *harness, _ *memoryStore) {
		try := func(ticket byte, want wire.Code) {
			t.Helper()
			if got := h.redeem(testScope, nil, wire.RedeemRequest{Ticket: wire.Ticket{9, ticket}, Again: true}); wire.ParseRefusal([]byte(got.body)) != want {
				t.Errorf("ticket %d: got %v, want %s", ticket, got, want)
			}
		}
		for range 2 {
			for i := range byte(failuresPerMinute) {
				try(i, wire.CodeUnknownCode)
				try(i, wire.CodeUnknownCode)
			}
			try(failuresPerMinute, wire.CodeTooManyFailures)
			time.Sleep(30 * time.Second)
			try(0, wire.CodeUnknownCode)
			time.Sleep(31 * time.Second)
		}
	})
}

func TestWaitingGuestsAreOneGuessAndParallelGuessesAreMany(t *testing.T) {
	onPrivate(t, func(t *testing.T, h *harness, _ *memoryStore) {
		ask := func(ticket func(int) wire.Ticket, meanwhile func()) map[int]int {
			var asking sync.WaitGroup
			statuses := make([]int, 20)
			for i := range statuses {
				asking.Go(func() {
					statuses[i] = h.redeem(testScope, nil, wire.RedeemRequest{Ticket: ticket(i), WaitSec: 10}).status
				})
			}
			time.Sleep(time.Second)
			meanwhile()
			asking.Wait()
			counts := map[int]int{}
			for _, status := range statuses {
				counts[status]++
			}
			return counts
		}
		start := time.Now()
		got := ask(func(int) wire.Ticket { return testTicket }, func() { h.member(testScope, bearer("good"), shortCode) })
		if got[200] != 20 || time.Since(start) != time.Second {
			t.Errorf("guests ahead of their host got %v after %v", got, time.Since(start))
		}
		if got := ask(func(i int) wire.Ticket { return wire.Ticket{9, byte(i)} }, func() {}); got[404] != 5 || got[429] != 15 {
			t.Errorf("guesses got %v", got)
		}
	})
}

func TestCookieSuitsThePage(t *testing.T) {
	onPrivate(t, func(t *testing.T, h *harness, _ *memoryStore) {
		h.member(testScope, bearer("good"), shortCode)
		got := h.redeem("", headers("Origin", gameOrigin), wire.RedeemRequest{Short: testShort})
		cookie := must(http.ParseSetCookie(got.header.Get("Set-Cookie")))
		if !cookie.HttpOnly || !cookie.Secure || !cookie.Partitioned || cookie.SameSite != http.SameSiteNoneMode {
			t.Errorf("cookie %+v", cookie)
		}
		for _, got := range []answer{got, h.post(wire.TURNRoom, headers("Origin", gameOrigin), nil)} {
			if got.header.Get("Access-Control-Allow-Origin") != gameOrigin || got.header.Get("Access-Control-Allow-Credentials") != "true" {
				t.Errorf("the page cannot read %v", got)
			}
		}
		foreign := headers("Origin", "https://evil.test")
		if got := h.redeem("", foreign, wire.RedeemRequest{Short: testShort}); got.status != http.StatusForbidden || got.header.Get("Set-Cookie") != "" {
			t.Errorf("a foreign page got %v", got)
		}
		if got := h.post(tokensPath, foreign, nil); got.header.Get("Access-Control-Allow-Credentials") != "" {
			t.Errorf("a foreign page may read %v", got)
		}
	})
}
