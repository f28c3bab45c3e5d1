package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/roomlink/roomlink/client"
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
	var text string // If it stays empty, only --json shows the event.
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
		line.Role = role(peer.Member)
		text = fmt.Sprintf("%s joined (%s)", who, line.Path)
		if line.Role != "" {
			text += " as a " + line.Role
		}
	case client.ChannelOpened, client.ChannelClosed:
		line.Channel, text = event.Channel, describeChannel(event)
	case client.PeerLeft:
		text = describeDeparture(who, event.Cause)
	case client.PeerInterrupted:
		text = who + " is not answering"
	case client.PeerResumed:
		text = who + " is back"
	case client.PeerUnreachable:
		text = who + " is in the room, but out of reach"
	case client.HostChanged:
		text = who + " hosts the room now"
		if event.Peer == room.Self() {
			text = "you host the room now"
		}
	case client.SignalingOffline:
		text = "signaling is offline"
	case client.SignalingOnline:
		text = "signaling is back"
	default:
		return
	}
	switch {
	case text == "":
		c.print(line)
	case event.Err != nil:
		line.Error = event.Err.Error()
		c.print(line, "* "+text+": "+line.Error)
	default:
		c.print(line, "* "+text)
	}
}

// describeChannel speaks only of the channel that carries the chat.
func describeChannel(event client.Event) string {
	switch {
	case event.Channel != client.Reliable:
		return ""
	case event.Kind == client.ChannelOpened:
		return "you may chat now"
	}
	return "you may no longer chat, and your last lines may have been discarded"
}

func describeDeparture(who string, cause client.Cause) string {
	switch cause {
	case client.SelfLeft:
		return ""
	case client.Left:
		return who + " left"
	case client.Removed: // It may be no more than a code that has expired.
		return who + " is gone (its stay has ended)"
	default:
		return fmt.Sprintf("%s is gone (%s)", who, cause)
	}
}
