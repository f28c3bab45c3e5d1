//go:build linux && system

package main

import (
	"strings"
	"testing"
)

func TestShortRunsPass(t *testing.T) {
	for _, command := range []string{"cycles -n 30", "churn -for 6s -seed 1"} {
		t.Run(command, func(t *testing.T) {
			var out strings.Builder
			err := run(t.Context(), strings.Fields(command), &out)
			if err != nil || !strings.Contains(out.String(), "clean leaves with every message accounted for") {
				t.Fatalf("%v\n%s", err, &out)
			}
		})
	}
}
