package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/invite"
)

// eventLine is a line of --json.
type eventLine struct {
	Event   client.EventKind `json:"event"`
	Room    string           `json:"room,omitzero"`
	Self    client.PeerID    `json:"self,omitzero"`
	Invite  string           `json:"invite,omitzero"`
	Peer    client.PeerID    `json:"peer,omitzero"`
	Path    client.Path      `json:"path,omitzero"`
	Role    string           `json:"role,omitzero"`
	Channel client.Channel   `json:"channel,omitzero"`
	Text    *string          `json:"text,omitzero"`
	Cause   client.Cause     `json:"cause,omitzero"`
	JoinMs  float64          `json:"joinMs,omitzero"`
	Error   string           `json:"error,omitzero"`
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (c *console) printHosting(room *client.Room, joinLine string, confined bool) {
	word := room.Invite()
	c.print(eventLine{Event: "ready", Room: room.ID(), Self: room.Self(), Invite: word},
		fmt.Sprintf("Hosting room %s as %s. Others join with:", room.ID(), room.Self().Short()),
		"", joinLine+word, "")
	if ticket, err := invite.Parse(word); err == nil && !confined && onlyLoopback(ticket) {
		c.notef("this invite works on this machine only: to reach others, give --server or --bootstrap with an address that they can dial")
	}
}

func onlyLoopback(ticket invite.Invite) bool {
	for _, server := range ticket.Servers {
		parsed, err := url.Parse(server)
		if err != nil {
			return false
		}
		if addr, _ := netip.ParseAddr(parsed.Hostname()); !addr.IsLoopback() && parsed.Hostname() != "localhost" {
			return false
		}
	}
	return len(ticket.Bootstrap) == 0
}

func (c *console) printJoined(room *client.Room, took time.Duration) {
	line := eventLine{Event: "ready", Room: room.ID(), Self: room.Self(), JoinMs: milliseconds(took)}
	text := []string{fmt.Sprintf("Joined room %s as %s in %.1f ms.", room.ID(), room.Self().Short(), milliseconds(took))}
	for _, member := range room.Members() {
		if member.ID == room.Self() && member.Guest {
			line.Role = role(member)
			text = append(text, "You are a "+line.Role+": you hear only the host, and chat only with its permission.")
		}
	}
	c.print(line, text...)
}

// role is empty for a full member.
func role(member client.Member) string {
	switch {
	case !member.Guest:
		return ""
	case member.Seat == client.NoSeat:
		return "spectator"
	}
	return "guest"
}

// printEvent starts a player's text with "<", and everything else with "*", so
// that no message can pass for an event.
func (c *console) printEvent(room *client.Room, event client.Event) {
	line := eventLine{Event: event.Kind, Peer: event.Peer, Cause: event.Cause}
	who := event.Peer.Short()
	var text string
	switch event.Kind {
	case client.Message:
		line.Channel, line.Text = event.Channel, new(string(event.Data))
		if event.Channel != client.Reliable {
			who += " on " + string(event.Channel)
		}
		c.print(line, "<"+who+"> "+*line.Text)
		return
	case client.PeerJoined:
		peer, _ := room.Peer(event.Peer)
		line.Path = cmp.Or(peer.Path, "unknown") // The peer may have left already.
		text = fmt.Sprintf("%s joined (%s)", who, line.Path)
		if line.Role = role(peer.Member); line.Role != "" {
			text += " as a " + line.Role
		}
	case client.ChannelOpened, client.ChannelClosed:
		if line.Channel = event.Channel; event.Channel != client.Reliable {
			c.print(line)
			return
		}
		if text = "you may chat now"; event.Kind == client.ChannelClosed {
			text = "you may no longer chat, and your last lines may have been discarded"
		}
	case client.PeerLeft:
		if event.Cause == client.SelfLeft {
			c.print(line)
			return
		}
		switch event.Cause {
		case client.Left:
			text = who + " left"
		case client.Removed: // It may be no more than a code that has expired.
			text = who + " is gone (its stay has ended)"
		default:
			text = fmt.Sprintf("%s is gone (%s)", who, event.Cause)
		}
	case client.PeerInterrupted:
		text = who + " is not answering"
	case client.PeerResumed:
		text = who + " is back"
	case client.PeerUnreachable:
		text = who + " is in the room, but out of reach"
	case client.HostChanged:
		if text = who + " hosts the room now"; event.Peer == room.Self() {
			text = "you host the room now"
		}
	case client.SignalingOffline:
		text = "signaling is offline"
	case client.SignalingOnline:
		text = "signaling is back"
	default:
		return
	}
	if event.Err != nil {
		line.Error = event.Err.Error()
		text += ": " + line.Error
	}
	c.print(line, "* "+text)
}
