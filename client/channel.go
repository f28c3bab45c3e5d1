package client

import (
	"cmp"
	"slices"
	"time"

	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// Channel is the label of a data channel.
type Channel string

// Every room has these two channels.
const (
	// Reliable delivers every message, in order.
	Reliable Channel = "room"
	// Unreliable may lose or reorder messages, and never holds one up for another.
	Unreliable Channel = "state"
)

// ChannelConfig declares a further channel. With only a label it is reliable
// and ordered, independently of the other channels.
type ChannelConfig struct {
	Label Channel
	// Unreliable lets messages be lost. The fields below apply only with it.
	Unreliable bool
	// Ordered drops or holds messages rather than deliver them out of order.
	Ordered bool
	// MaxRetransmits or MaxLifetime, but not both, lets a lost message be sent
	// again so many times or for so long. MaxLifetime is at most a minute.
	MaxRetransmits uint16
	MaxLifetime    time.Duration
	// Capability is what a guest needs to send on the channel. Empty means its label.
	Capability Capability
}

// channelTable returns the two standard channels followed by the game's own.
func channelTable(declared []ChannelConfig) ([]link.Channel, error) {
	table := []link.Channel{{Label: string(Reliable)}, {Label: string(Unreliable), Unreliable: true}}
	for _, c := range declared {
		label := string(c.Label)
		switch {
		case len(table) == link.MaxChannels:
			return nil, invalidConfig("there are more than %d channels", link.MaxChannels)
		case label == "" || !validName(label):
			return nil, invalidConfig("channel label %q must be UTF-8 of 1 to %d bytes", label, maxNameBytes)
		case !validName(string(c.Capability)):
			return nil, invalidConfig("the capability of channel %q must be UTF-8 of at most %d bytes", label, maxNameBytes)
		case slices.ContainsFunc(table, func(other link.Channel) bool { return other.Label == label }):
			return nil, invalidConfig("there is already a channel %q", label)
		case !c.Unreliable && (c.MaxRetransmits > 0 || c.MaxLifetime != 0):
			return nil, invalidConfig("channel %q limits retransmission, so it must be Unreliable", label)
		case c.MaxLifetime != 0 && (c.MaxRetransmits > 0 || c.MaxLifetime < time.Millisecond || c.MaxLifetime > time.Minute):
			return nil, invalidConfig("channel %q takes either MaxRetransmits or a MaxLifetime from 1 ms to 1 minute", label)
		}
		table = append(table, link.Channel{
			Label: label, Unreliable: c.Unreliable, Ordered: c.Ordered && c.Unreliable, Retransmits: c.MaxRetransmits, Lifetime: c.MaxLifetime,
		})
	}
	return table, nil
}

// channelCapabilities returns what a guest needs for each channel of channelTable.
func channelCapabilities(declared []ChannelConfig) []membership.Capability {
	needs := slices.Repeat([]membership.Capability{membership.Capability(Play)}, 2)
	for _, c := range declared {
		needs = append(needs, membership.Capability(cmp.Or(string(c.Capability), string(c.Label))))
	}
	return needs
}
