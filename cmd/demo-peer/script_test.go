package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/roomlink/roomlink/system/cli/script"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"demo-peer": main}) }

// Every script is confined to loopback. system/cli tests the default, in namespaces.
func TestScripts(t *testing.T) {
	script.Run(t, "testdata/script", "ROOMLINK_LOOPBACK=true", "GORACE=atexit_sleep_ms=0")
}
