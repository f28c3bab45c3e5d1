//go:build unix

package main

import (
	"context"
	"os/exec"
	"strconv"
	"strings"
)

const datachannel side = "node-datachannel"

// askNode has datachannel/measure.js do a scenario's work, and returns its figure.
func (t *trial) askNode(measurement string, parameters ...int) float64 {
	args := []string{"--expose-gc", "measure.js", measurement}
	for _, parameter := range parameters {
		args = append(args, strconv.Itoa(parameter))
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience/2)
	defer cancel()
	cmd := exec.CommandContext(ctx, "node", args...) //nolint:gosec // The arguments are this program's own.
	cmd.Dir = t.Datachannel
	output, err := cmd.CombinedOutput()
	if err != nil {
		fail("node: %v (has \"npm ci --prefix %s\" been run?) %.500s", err, t.Datachannel, output)
	}
	return must(strconv.ParseFloat(strings.TrimSpace(string(output)), 64))
}
