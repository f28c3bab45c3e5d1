package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/internal/bots"
	"github.com/roomlink/roomlink/internal/invite"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/network"
)

const botsFor = 10 * time.Second

type botsCommand struct {
	target
	Count      int            `short:"n" help:"Number of bots (8)." default:"8" placeholder:"N"`
	RoomSize   int            `help:"Most bots in each room of their own (8)." default:"8" placeholder:"N"`
	Ramp       *time.Duration `help:"Spread the arrivals over this long. Without it, at a pace that suits two cores." placeholder:"DURATION"`
	Churn      time.Duration  `help:"Replace one bot with a new one this often." placeholder:"DURATION"`
	TickRate   float64        `help:"Ticks a second. Without it, 20, or fewer if two cores would not keep up." type:"positive" placeholder:"HZ"`
	RTT        time.Duration  `help:"Add this much to every round trip." placeholder:"DURATION"`
	Loss       share          `help:"Drop this share of UDP packets each way, as 2% or 0.02." placeholder:"SHARE"`
	MaxLatency time.Duration  `help:"Fail if the 99th percentile of one-way latency is above this." type:"positive" placeholder:"DURATION"`
}

func (*botsCommand) Help() string {
	return `With no room given, the bots make their own. They play for 10s, or for --for, once all have joined. The run fails if a bot cannot join, a reliable message is lost, a peer vanishes, or --max-latency is passed.

Example:

	demo-peer bots -n 64 --for 30s
	demo-peer bots rl1... -n 7 --rtt 80ms --loss 2% --churn 5s`
}

// share is a fraction, written as such or as a percentage.
type share float64

func (s *share) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(paste.Trim(string(text)), "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		value /= 100
	}
	if inRange := value >= 0 && value < 1; err != nil || !inRange {
		return fmt.Errorf("%q is not a share below 100%%: write it as 2%% or 0.02", text)
	}
	*s = share(value)
	return nil
}

func (c *botsCommand) Run(ctx context.Context, o *options, out *console) error {
	text, ticket, err := c.locate(o)
	if err != nil && !errors.Is(err, errNoTarget) {
		return err
	}
	return runBots(ctx, o, out, ticket, bots.Config{
		Players: c.Count, Room: text, RoomSize: c.RoomSize, Ramp: c.Ramp, Churn: c.Churn, TickRate: c.TickRate,
		RTT: c.RTT, Loss: float64(c.Loss), MaxLatency: c.MaxLatency, For: cmp.Or(o.For, botsFor),
		OnPlay: func(players int, tickRate float64) {
			out.say(fmt.Sprintf("%d bots are playing, at %.3g ticks a second.", players, tickRate))
		},
	})
}

// runBots runs bots on the network that the flags describe, and prints the summary.
func runBots(ctx context.Context, o *options, out *console, ticket invite.Invite, config bots.Config) error {
	if o.Key != "" {
		return usagef("each player needs an identity of its own: leave out --key")
	}
	if config.Room == "" {
		// Bots that have a server to themselves need nothing beyond this machine.
		o.Loopback = o.Loopback || !o.hasRoute() && len(o.ICE) == 0 && !o.LAN
		stop, err := o.embedServer(out.log)
		if err != nil {
			return err
		}
		defer stop()
	}
	config.Timeout = o.Timeout
	config.NewClient = func(stack network.Stack) (*client.Client, func(), error) {
		return o.newClient(ticket, stack, out.log)
	}
	summary, err := bots.Run(ctx, config)
	if err != nil {
		return err
	}
	out.printSummary(summary)
	return summary.Err()
}
