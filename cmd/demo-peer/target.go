package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/paste"
)

const (
	inviteVariable     = envPrefix + "_INVITE"
	maxInviteFileBytes = 64 << 10
)

// target is the room that a command is given.
type target struct {
	// Words is a list because a shell splits an invite that was wrapped.
	Words      []string `arg:"" optional:"" name:"invite" help:"An invite, a short code, or the id of an open room ($ROOMLINK_INVITE)."`
	InviteFile string   `help:"Read the invite from a file, which keeps it out of the process list." placeholder:"FILE"`
}

var errNoTarget = usageError{errors.New("no room given: pass an invite or a room id, --invite-file FILE, or set " + inviteVariable)}

// read returns the invite as text and parsed, or errNoTarget. The command line
// goes before the file, and the file before the environment.
func (t target) read() (text string, ticket invite.Invite, err error) {
	switch text = os.Getenv(inviteVariable); {
	case len(t.Words) > 0:
		text = strings.Join(t.Words, " ")
	case t.InviteFile != "":
		if text, err = readHead(paste.Trim(t.InviteFile)); err != nil {
			return "", ticket, fmt.Errorf("--invite-file: %w", err)
		}
	case text == "":
		return "", ticket, errNoTarget
	}
	ticket, err = invite.Parse(text)
	return text, ticket, err
}

// locate is read, for a command that has to reach the room.
func (t target) locate(o *options) (text string, ticket invite.Invite, err error) {
	text, ticket, err = t.read()
	switch _, short := invite.ParseShort(text); {
	case short && len(o.Server) == 0:
		err = usagef("a short code does not say which server knows it: add --server")
	case short:
		err = nil // It is no invite until its server has answered.
	case err == nil && len(ticket.Servers)+len(ticket.Bootstrap) == 0 && !o.hasRoute() && !o.LAN:
		err = usagef("a room id does not say where the room is: add --server or --bootstrap, or use the invite")
	}
	return text, ticket, err
}

func readHead(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxInviteFileBytes))
	return string(text), err
}
