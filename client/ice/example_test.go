package ice_test

import (
	"fmt"
	"log"

	"github.com/roomlink/roomlink/client/ice"
)

func Example() {
	own, err := ice.ParseServer("turn:alice:secret@relay.example.com:3478")
	if err != nil {
		log.Fatal(err)
	}
	snapshot, err := ice.NewSnapshot(ice.Sources{Player: []ice.Server{own}, RelayOnly: true})
	if err != nil {
		log.Fatal(err)
	}
	config := snapshot.Configuration() // for webrtc.NewPeerConnection
	fmt.Println(snapshot.Servers(), config.ICEServers[0].Username, config.ICETransportPolicy)
	// Output: [turn:relay.example.com:3478] alice relay
}
