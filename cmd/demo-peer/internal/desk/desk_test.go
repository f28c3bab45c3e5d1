package desk

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/roomtest"
)

func TestTermsAsPeopleTypeThem(t *testing.T) {
	want := Terms{Short: true, Spectator: true, Lifetime: 90 * time.Minute, Ceilings: client.Permissions{client.Play: client.Ask, "Vote": client.Allow}}
	for _, text := range []string{
		"spectator,short,for=90m,chat=ask,Vote=allow",
		" 'Spectator, SHORT  For=1H30M Play=Ask Vote=ALLOW'\r\n",
	} {
		if got, err := ParseTerms(text); err != nil || !reflect.DeepEqual(got, want) || got.String() != "spectator,chat=ask,Vote=allow" {
			t.Errorf("%q gives %#v, %v", text, got, err)
		}
	}
	for _, text := range []string{"shrot", "short=no", "for=0", "for=-1h", "for", "chat", "chat=yes", "=allow", "member,spectator", "member,chat=deny"} {
		if _, err := ParseTerms(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

// What is shown of a code's terms reads back as the same terms.
func FuzzTerms(f *testing.F) {
	f.Add("spectator short,for=1h,chat=allow,vote=deny")
	f.Fuzz(func(t *testing.T, text string) {
		terms, err := ParseTerms(text)
		if err != nil {
			return
		}
		again, err := ParseTerms(terms.String())
		if terms.Lifetime < 0 || terms.Member && terms.Spectator || err != nil || again.String() != terms.String() {
			t.Errorf("%q gives %#v, which reads back as %v, %v", text, terms, again, err)
		}
	})
}

// Every command gets a response, and only a yes to its question admits a joiner.
func FuzzCommand(f *testing.F) {
	for _, seed := range []string{"YES '1'", "yes 11", "no 1", "mint short for=1h", "revoke 1", "disconnect x", "codes", "help", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, command string) {
		synctest.Test(t, func(t *testing.T) {
			var shown, admitted atomic.Bool
			d := New(Config{Print: func(any, ...string) { shown.Store(true) }, Note: func(string) { shown.Store(true) }})
			d.Open(roomtest.New(t, roomtest.Config{}).Player(roomtest.PlayerConfig{}).MustHost(client.RoomConfig{}))
			go func() { admitted.Store(d.ask(t.Context(), questionLine{}, "join")) }()
			synctest.Wait()
			shown.Store(false)
			d.Do(command)
			synctest.Wait()
			number, yes := strings.CutPrefix(strings.ToLower(strings.TrimSpace(command)), "yes")
			if !shown.Load() || admitted.Load() && (!yes || paste.Trim(number) != "1") {
				t.Errorf("%q: shown %t, admitted %t", command, shown.Load(), admitted.Load())
			}
		})
	})
}

func TestLateAnswerAdmitsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown []string
		d := New(Config{
			Print: func(_ any, lines ...string) { shown = append(shown, lines...) },
			Note:  func(line string) { shown = append(shown, line) },
		})
		d.Open(nil)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if d.Approve(ctx, "", client.Member{ID: identity.Generate().ID()}) || len(d.Prompts()) > 0 {
			t.Fatalf("an unanswered joiner got in, or still waits: %q", shown)
		}
		second, admitted := identity.Generate().ID(), make(chan bool)
		go func() { admitted <- d.Approve(t.Context(), "", client.Member{ID: second}) }()
		synctest.Wait()
		d.Do("yes 1")
		d.Do("yes")
		if want := []string{second.Short() + " asks to join: /yes 2 or /no 2"}; !slices.Equal(d.Prompts(), want) {
			t.Errorf("prompts = %q", d.Prompts())
		}
		d.Do("NO  2 ")
		if <-admitted || strings.Count(strings.Join(shown, "\n"), "still waiting") != 2 {
			t.Errorf("shown: %q", shown)
		}
	})
}
