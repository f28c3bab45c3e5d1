package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/paste"
)

// gameFlags let a player or a bot into the rooms of a game.
type gameFlags struct {
	GameVersion string        `group:"Game" help:"The game's Config.GameVersion." placeholder:"TEXT"`
	Channel     []channelFlag `group:"Game" help:"One of the game's further channels, as assets or voice:unreliable:ordered:200ms. Repeatable, in the game's order." placeholder:"LABEL[:OPTION]..."`
	Metadata    string        `group:"Game" help:"What each player tells the others about itself." placeholder:"TEXT"`
}

func (g gameFlags) apply(config *client.Config) {
	config.GameVersion, config.Metadata = paste.Trim(g.GameVersion), []byte(g.Metadata)
	for _, channel := range g.Channel {
		config.Channels = append(config.Channels, client.ChannelConfig(channel))
	}
}

// channelFlag is a label and its options, with colons between.
type channelFlag client.ChannelConfig

func (c *channelFlag) UnmarshalText(text []byte) error {
	words := strings.Split(paste.Trim(string(text)), ":")
	*c = channelFlag{Label: client.Channel(strings.TrimSpace(words[0]))}
	for _, word := range words[1:] {
		if word = paste.Word(word); word == "unreliable" {
			c.Unreliable = true
		} else if word == "ordered" {
			c.Ordered = true
		} else if count, err := strconv.ParseUint(word, 10, 16); err == nil {
			c.MaxRetransmits = uint16(count)
		} else if c.MaxLifetime, err = time.ParseDuration(word); err != nil {
			return fmt.Errorf("%q is not unreliable, ordered, a number of retransmissions or a lifetime such as 200ms", word)
		}
	}
	return nil
}
