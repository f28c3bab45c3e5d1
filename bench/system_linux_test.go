//go:build system

package main

import "testing"

// These need user namespaces, Node, and first: npm ci --prefix bench/datachannel
func TestRivalsRun(t *testing.T) {
	count := map[side]int{}
	for _, l := range smoke(t, "-datachannel", "datachannel", "-row", "join/loopback|64 B|16 KiB messages|per link end") {
		count[l.Against]++
	}
	if count[goLibp2p] != 4 || count[datachannel] != 4 {
		t.Errorf("rows by baseline: %v, want four for each rival", count)
	}
}
