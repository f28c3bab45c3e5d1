//go:build !js

package doctor_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/doctor"
	"github.com/roomlink/roomlink/network"
	"github.com/roomlink/roomlink/server"
)

// This server works, but offers no relay.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	handler, err := server.New(server.Config{})
	check(err)
	defer handler.Close()
	web := httptest.NewServer(handler)
	defer web.Close()

	config := client.Config{Servers: []string{web.URL}, Network: network.Config{Loopback: true}}
	report, err := doctor.Run(context.Background(), config, 0)
	check(err)
	for _, finding := range report.Checks {
		if finding.Name == doctor.Registration || finding.Name == doctor.Token {
			fmt.Println(finding.Name, finding.Status)
		}
	}
	// Output:
	// registration ok
	// token warning
}
