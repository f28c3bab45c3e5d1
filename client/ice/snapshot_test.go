package ice_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pion/stun/v4"

	"github.com/roomlink/roomlink/client/ice"
)

var relay = ice.Server{URL: "turn:relay.test", Username: "me", Credential: "hunter2"}

func TestParseServerAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]ice.Server{
		"' STUN:Host.test:3478'\r\n":                {URL: "stun:host.test:3478"},
		"stun://host.test/":                         {URL: "stun:host.test"},
		"stun:[2001:DB8::1]:3478":                   {URL: "stun:[2001:db8::1]:3478"},
		"turn:Me:Pass@word@host.test?transport=TCP": {URL: "turn:host.test?transport=tcp", Username: "Me", Credential: "Pass@word"},
		"turns:1700000300:z6Mk:a+b/c=@host.test":    {URL: "turns:host.test", Username: "1700000300:z6Mk", Credential: "a+b/c="},
	} {
		if got, err := ice.ParseServer(text); err != nil || got != want {
			t.Errorf("%q: got %s as %q with %q, %v", text, got, got.Username, got.Credential, err)
		}
	}
}

func TestParseServerRefuses(t *testing.T) {
	for _, text := range []string{
		"", "host.test", "stun:", "https://host.test", "stuns:host.test", "stun:a b", "stun:a\x1b[2J", "stun:host.test:0", "stun:host.test:65536", "stun:host.test:-1",
		"turn:host.test", "turn:hunter2@host.test", "turn:me:hunter2", "turn:me:hunter2@host.test?transport=sctp",
		"turns:me:hunter2@host.test?transport=udp", "stun:[::1]x",
	} {
		if _, err := ice.ParseServer(text); !errors.Is(err, ice.ErrInvalidServer) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestSnapshotHasThreeSourcesAndNoOther(t *testing.T) {
	own, invited := ice.Server{URL: "stun:own.test"}, ice.Server{URL: "stun:invited.test"}
	snapshot, err := ice.NewSnapshot(ice.Sources{Player: []ice.Server{own}, Token: []ice.Server{relay}, Invite: []string{invited.URL, own.URL}})
	if err != nil || !slices.Equal(snapshot.Servers(), []ice.Server{own, relay, invited}) {
		t.Errorf("got %v, %v", snapshot.Servers(), err)
	}
	if servers := (ice.Snapshot{}).Configuration().ICEServers; len(servers) > 0 {
		t.Errorf("an empty snapshot names %v", servers)
	}
	for _, sources := range []ice.Sources{{Invite: []string{relay.URL}}, {Player: slices.Repeat([]ice.Server{own}, 17)}} {
		if _, err := ice.NewSnapshot(sources); !errors.Is(err, ice.ErrInvalidServer) {
			t.Errorf("%v: %v", sources, err)
		}
	}
}

func TestSnapshotCannotBeChanged(t *testing.T) {
	given := []ice.Server{relay}
	snapshot, _ := ice.NewSnapshot(ice.Sources{Player: given})
	want := snapshot.Configuration()
	given[0].URL, snapshot.Servers()[0].URL, snapshot.Configuration().ICEServers[0].URLs[0] = "a", "b", "c"
	if got := snapshot.Configuration(); !reflect.DeepEqual(got, want) || got.ICEServers[0].URLs[0] != relay.URL {
		t.Errorf("got %v", got.ICEServers)
	}
}

func TestNoCredentialIsShown(t *testing.T) {
	sources := ice.Sources{Token: []ice.Server{relay}}
	snapshot, _ := ice.NewSnapshot(sources)
	var shown bytes.Buffer
	for _, value := range []any{relay, &relay, sources, snapshot, &snapshot} {
		fmt.Fprintf(&shown, "%v %+[1]v %#[1]v %[1]s %[1]q %[1]d", value)
		slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "value", value)
		slog.New(slog.NewTextHandler(&shown, nil)).Info("", "value", value)
		if err := json.NewEncoder(&shown).Encode(value); err != nil || strings.Contains(shown.String(), "hunter2") {
			t.Fatalf("%T: %v\n%s", value, err, &shown)
		}
	}
}

func FuzzParseServer(f *testing.F) {
	f.Add("turn:me:hunter2@host.test:3478?transport=tcp")
	f.Add("stun:[::1]")
	f.Fuzz(func(t *testing.T, text string) {
		server, err := ice.ParseServer(text)
		if err != nil {
			return
		}
		uri, err := stun.ParseURI(server.URL)
		if err != nil || uri.Port != int(uint16(uri.Port)) || server.IsRelay() == (uri.Scheme == stun.SchemeTypeSTUN) {
			t.Fatalf("%q was accepted as %v, %v", text, uri, err)
		}
	})
}
