package wire

import (
	"fmt"
	"io"
	"time"
)

// Ticket is what a guest redeems for a private server's cookie. It opens the
// server's door to one scope, and says nothing of the code that it came from.
type Ticket [16]byte

// Format hides the ticket from every verb.
func (Ticket) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, "ticket") }

// AccessCode is what a host tells its server of one of the room's codes.
type AccessCode struct {
	Ticket Ticket
	// Expires is zero for a lasting code.
	Expires time.Time
	// Short, if set, is a short form, and Invite is what it stands for.
	Short, Invite string
}
