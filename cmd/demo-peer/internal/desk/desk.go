// Package desk is what a host does beside chatting: it hands out access codes,
// answers joiners and guests, and puts players out.
package desk

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/paste"
)

var help = []string{
	"/mint [TERMS]       make an access code, as in /mint short for=1h chat=allow",
	"                    " + TermsSyntax,
	"/codes              list the codes",
	"/revoke CODE        end the code with this number, and its guests' stays",
	"/disconnect PLAYER  end one player's stay",
	"/yes N, /no N       answer question N",
	"//text              send a message that starts with a slash",
}

// Config describes a Desk.
type Config struct {
	// Print shows a result, as a JSON object or as lines. Note shows any other line.
	Print func(object any, lines ...string)
	Note  func(line string)
	// JoinLine starts the command with which others join.
	JoinLine string
}

// Desk serves one room. Open, Mint and Do are for one goroutine at a time, and
// the rest is safe for concurrent use.
type Desk struct {
	config Config
	room   *client.Room
	opened chan struct{}
	minted int
	codes  map[client.CodeID]label

	mu        sync.Mutex
	asked     int
	questions []question // in order of arrival; the room bounds them
}

// New returns a desk that holds its questions until Open.
func New(config Config) *Desk {
	return &Desk{config: config, opened: make(chan struct{}), codes: map[client.CodeID]label{}}
}

// Open gives the desk its room. Call it once, before Mint and Do.
func (d *Desk) Open(room *client.Room) {
	d.room = room
	close(d.opened)
}

// Do carries out a command, given without its slash, or says why it cannot.
func (d *Desk) Do(command string) {
	words := strings.Fields(command)
	if len(words) == 0 {
		words = []string{""}
	}
	name, argument := strings.ToLower(words[0]), paste.Trim(strings.Join(words[1:], " "))
	var err error
	switch name {
	case "mint":
		var terms Terms
		if terms, err = ParseTerms(argument); err == nil {
			err = d.Mint(terms)
		}
	case "codes":
		d.listCodes()
	case "revoke":
		err = d.revoke(argument)
	case "disconnect":
		err = d.disconnect(argument)
	case "yes", "no":
		err = d.answer(argument, name == "yes")
	case "help":
		for _, line := range help {
			d.config.Note(line)
		}
	default:
		err = errors.New("no such command, and nothing was sent: see /help, or start with // to send a slash")
	}
	if err != nil {
		d.config.Note(fmt.Sprintf("/%.32s: %v", name, err))
	}
}

func (d *Desk) disconnect(name string) error {
	named := slices.DeleteFunc(d.room.Peers(), func(peer client.Peer) bool {
		return !strings.EqualFold(name, peer.ID.Short()) && !strings.EqualFold(name, string(peer.ID))
	})
	if len(named) != 1 {
		return fmt.Errorf("%d other players are called %.64q: give one player's short or full id", len(named), name)
	}
	return d.room.Disconnect(named[0].ID)
}
