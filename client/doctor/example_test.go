//go:build !js

package doctor_test

import (
	"context"
	"fmt"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/client/doctor"
	"github.com/roomlink/roomlink/internal/example"
	"github.com/roomlink/roomlink/network"
)

// This server works, but offers no relay.
func Example() {
	url, stop := example.OpenServer()
	defer stop()

	config := client.Config{Servers: []string{url}, Network: network.Config{Loopback: true}}
	report, err := doctor.Run(context.Background(), config, 0)
	example.Check(err)
	for _, finding := range report.Checks {
		if finding.Name == doctor.Registration || finding.Name == doctor.Token {
			fmt.Println(finding.Name, finding.Status)
		}
	}
	// Output:
	// registration ok
	// token warning
}
