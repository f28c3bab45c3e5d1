package desk

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/identity"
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

func FuzzTerms(f *testing.F) {
	f.Add("spectator short,for=1h,chat=allow,vote=deny")
	f.Fuzz(func(t *testing.T, text string) {
		if terms, err := ParseTerms(text); err == nil && (terms.Lifetime < 0 || terms.Member && terms.Spectator || terms.String() == "") {
			t.Errorf("%q gives %#v", text, terms)
		}
	})
}

func TestLateAnswerAdmitsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown []string
		d := New(Config{
			Print: func(_ any, lines ...string) { shown = append(shown, lines...) },
			Notef: func(format string, args ...any) { shown = append(shown, fmt.Sprintf(format, args...)) },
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
