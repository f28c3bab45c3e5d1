// Media sends an audio track over a pion connection of its own. It takes from
// roomlink only the signaling (session, dialer) and the relays (turn, ice).
//
//	go run ./examples/media -server ws://127.0.0.1:8080        listens, and prints a room id
//	go run ./examples/media -server ws://127.0.0.1:8080 ROOM   calls that room
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/pion/webrtc/v4"
	"github.com/pion/webrtc/v4/pkg/media"

	"github.com/roomlink/roomlink/client/session"
)

const (
	packetTime    = 20 * time.Millisecond
	wantedPackets = 10
)

func main() {
	var s settings
	url := flag.String("server", "", "the `URL` of a signaling server")
	flag.BoolVar(&s.network.Loopback, "loopback", false, "stay on this machine")
	flag.BoolVar(&s.relayOnly, "relay-only", false, "hide this machine's address behind the server's TURN")
	flag.Parse()
	var err error
	if s.server, err = session.ParseServer(*url); err != nil {
		log.Fatal("-server: ", err)
	}

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	if flag.NArg() == 0 {
		s.room = session.NewRoomID()
		fmt.Println("room:", s.room)
		err = listen(ctx, s, os.Stdout)
	} else if s.room, err = session.ParseRoomID(strings.Join(flag.Args(), " ")); err == nil {
		err = call(ctx, s)
	}
	if cancel(); err != nil {
		log.Fatal(err)
	}
}

// listen takes one call, and hangs up after a few packets.
func listen(ctx context.Context, s settings, out io.Writer) error {
	p, err := newPeer(ctx, s)
	if err != nil {
		return err
	}
	defer p.Close()
	p.OnTrack(func(track *webrtc.TrackRemote, _ *webrtc.RTPReceiver) {
		for range wantedPackets {
			if _, _, err := track.ReadRTP(); err != nil {
				p.end(err)
				return
			}
		}
		fmt.Fprintln(out, "heard", wantedPackets, "packets of", track.Codec().MimeType)
		p.end(nil)
	})
	return p.run(true)
}

// call sends silence until the listener hangs up.
func call(ctx context.Context, s settings) error {
	p, err := newPeer(ctx, s)
	if err != nil {
		return err
	}
	defer p.Close()
	track, err := webrtc.NewTrackLocalStaticSample(webrtc.RTPCodecCapability{MimeType: webrtc.MimeTypePCMU}, "voice", "call")
	if err != nil {
		return err
	}
	if _, err := p.AddTrack(track); err != nil {
		return err
	}
	go func() {
		silence := media.Sample{Data: bytes.Repeat([]byte{0xff}, 160), Duration: packetTime} // µ-law at 8 kHz
		for ticks := time.Tick(packetTime); p.life.Err() == nil; <-ticks {
			if err := track.WriteSample(silence); err != nil && !errors.Is(err, io.ErrClosedPipe) {
				p.end(err)
			}
		}
	}()
	return p.run(false)
}
