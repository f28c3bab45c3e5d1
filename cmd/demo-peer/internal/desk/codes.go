package desk

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/invite"
)

// label is what the desk knows of a code, and the room does not tell.
type label struct {
	number int
	terms  Terms
}

// codeLine is a code under --json.
type codeLine struct {
	Event   string    `json:"event,omitzero"`
	Code    int       `json:"code"`
	Terms   string    `json:"terms,omitzero"`
	Invite  string    `json:"invite,omitzero"`
	Short   string    `json:"short,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

type codesLine struct {
	Event string     `json:"event"`
	Codes []codeLine `json:"codes"`
}

// Mint makes a code, and prints it.
func (d *Desk) Mint(terms Terms) error {
	if terms.Short && len(d.servers()) == 0 {
		return errors.New("a short code needs a server, and this room has none")
	}
	code, err := d.room.MintCode(client.CodeConfig(terms))
	if err != nil {
		return err
	}
	current := d.room.Codes()
	maps.DeleteFunc(d.codes, func(id client.CodeID, _ label) bool {
		return !slices.ContainsFunc(current, func(code client.Code) bool { return code.ID == id })
	})
	d.minted++
	d.codes[code.ID] = label{d.minted, terms}
	line, text := d.describe(code)
	line.Event = "code"
	d.config.Print(line, text...)
	return nil
}

func (d *Desk) listCodes() {
	list := codesLine{Event: "codes"}
	var lines []string
	for _, code := range d.room.Codes() {
		line, text := d.describe(code)
		list.Codes, lines = append(list.Codes, line), append(lines, text...)
	}
	if len(lines) == 0 {
		lines = []string{"There are no access codes."}
	}
	d.config.Print(list, lines...)
}

func (d *Desk) describe(code client.Code) (codeLine, []string) {
	known, lifetime := d.codes[code.ID], "lasting"
	if !code.Expires.IsZero() {
		lifetime = "for " + time.Until(code.Expires).Round(time.Second).String()
	}
	text := []string{fmt.Sprintf("Code %d (%s), %s:", known.number, known.terms, lifetime), d.config.JoinLine + code.Invite}
	if code.Short != "" {
		text = append(text, d.config.JoinLine+code.Short+" --server "+strings.Join(d.servers(), " --server "))
	}
	return codeLine{Code: known.number, Terms: known.terms.String(), Invite: code.Invite, Short: code.Short, Expires: code.Expires.UTC()}, text
}

// servers returns the room's servers, as words for a shell.
func (d *Desk) servers() []string {
	ticket, _ := invite.Parse(d.room.Invite()) // The room's own invite is well-formed.
	for i, server := range ticket.Servers {
		if strings.ContainsAny(server, "[]?&;$()*!'") {
			ticket.Servers[i] = "'" + strings.ReplaceAll(server, "'", `'\''`) + "'"
		}
	}
	return ticket.Servers
}

func (d *Desk) revoke(number string) error {
	for id, known := range d.codes {
		if strconv.Itoa(known.number) != number {
			continue
		}
		if err := d.room.RevokeCode(id); err != nil {
			return err
		}
		d.config.Print(codeLine{Event: "code-revoked", Code: known.number}, "Code "+number+" is revoked.")
		return nil
	}
	return fmt.Errorf("%w: give a number that /codes lists", client.ErrNoCode)
}
