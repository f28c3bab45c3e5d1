package identity_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/roomlink/roomlink/identity"
)

// A game keeps its key in a file, to be the same player on every run.
func Example() {
	dir, err := os.MkdirTemp("", "my-game")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "player.key")

	start := func() *identity.Key {
		key, err := identity.LoadOrCreate(path)
		if err != nil {
			log.Fatal(err)
		}
		return key // for client.Config.Key
	}
	first, second := start(), start()
	fmt.Println("the same player:", first.ID() == second.ID())
	// Output: the same player: true
}
