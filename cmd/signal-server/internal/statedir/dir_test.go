package statedir

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/roomlink/roomlink/server"
)

func TestDamageWhileRunningIsAnOutageNotARevocation(t *testing.T) {
	dir, secrets, err := Create(t.Context(), t.TempDir())
	_, token := server.NewToken()
	if err != nil || dir.Add(t.Context(), token) != nil {
		t.Fatal("cannot set up: ", err)
	}
	path := filepath.Join(dir.path, TokensFile)
	good, _ := os.ReadFile(path)
	for _, data := range [][]byte{good[:len(good)/2], good} {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		found, err := dir.Lookup(t.Context(), token.ID)
		if whole := len(data) == len(good); (err == nil) != whole || (found == token) != whole {
			t.Errorf("with %d of %d bytes: %+v, %v", len(data), len(good), found, err)
		}
	}
	if _, again, err := Create(t.Context(), dir.path); err != nil || again != secrets {
		t.Errorf("the secrets did not survive a restart: %v", err)
	}
}

func FuzzParseTokens(f *testing.F) {
	f.Add([]byte(`{"version":1,"tokens":[{"id":"abababababababababababababababababababababababababababababababab","state":"active","expires":"2030-01-01T00:00:00Z"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		tokens, _ := parseTokens(data)
		for _, token := range tokens {
			if token.ID == (server.TokenID{}) || token.State == "" {
				t.Errorf("accepted %+v", token)
			}
		}
	})
}

func FuzzParseBans(f *testing.F) {
	f.Add([]byte(`{"version":1,"bans":[{"address":"192.0.2.0/24","expires":"2030-01-01T00:00:00Z"},{"room":"room:123e4567-e89b-42d3-a456-426614174000"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		bans, _ := parseBans(data)
		for _, ban := range bans {
			// Ban remove finds a ban by its subject.
			if address, _ := netip.ParsePrefix(ban.Subject()); address != ban.Address || address.IsValid() == ban.Room.Valid() {
				t.Errorf("accepted %+v", ban)
			}
		}
	})
}
