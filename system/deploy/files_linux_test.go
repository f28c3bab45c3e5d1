//go:build system

package deploy

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/roomlink/roomlink/client"
)

func TestTheUnitVerifies(t *testing.T) {
	unit := strings.ReplaceAll(read(t, "../../deploy/signal-server@.service"), "/usr/local/bin/signal-server", signalServer)
	path := write(t, filepath.Join(t.TempDir(), "signal-server@main.service"), unit)
	// A misspelled key is only a warning.
	if says := output(t, command(nil, "systemd-analyze", "verify", path)); strings.Contains(says, "signal-server") {
		t.Error(says)
	}
}

// system/nat runs the manual's configuration behind real NATs.
func TestCoturnIsConfiguredAsDocumented(t *testing.T) {
	shipped := regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(read(t, "../../deploy/turnserver.conf"), "")
	manual := regexp.MustCompile(`static-auth-secret=.*\n`).ReplaceAllString(read(t, "../../docs/server.md"), "")
	if !strings.Contains(manual, "```ini\n"+shipped+"```") {
		t.Error("deploy/turnserver.conf differs from docs/server.md")
	}
}

// The compose file's commands run here without their containers.
func TestTheComposedServicesRelayAGame(t *testing.T) {
	const address = "203.0.113.10" // coturn refuses to relay to loopback.
	output(t, command(nil, "ip", "link", "add", "eth0", "up", "type", "bridge"))
	t.Cleanup(func() { output(t, command(nil, "ip", "link", "delete", "eth0")) })
	output(t, command(nil, "ip", "address", "add", address+"/32", "dev", "eth0"))

	text := strings.ReplaceAll(read(t, "../../deploy/compose.yaml"), "$$", "$")
	for name, value := range map[string]string{"SIGNAL_HOST": address, "TURN_SHARED_SECRET": "hunter2"} {
		text = regexp.MustCompile(`\$\{`+name+`.*?\}`).ReplaceAllString(text, value)
	}
	var file struct {
		Services map[string]struct {
			Entrypoint  []string
			Environment map[string]string
		}
	}
	check(t, yaml.Unmarshal([]byte(text), &file))
	envOf := func(service string) (env []string) {
		for name, value := range file.Services[service].Environment {
			env = append(env, name+"="+value)
		}
		return env
	}
	entrypoint := file.Services["coturn"].Entrypoint
	coturn := command(append(envOf("coturn"), "TMPDIR="+t.TempDir()), entrypoint[0], entrypoint[1:]...)
	coturn.Dir = "../../deploy"
	start(t, coturn, 3478)
	start(t, command(envOf("signal"), signalServer, "--listen=127.0.0.1:8080"), 8080)

	config := client.Config{Servers: []string{"127.0.0.1:8080"}, ICE: relayOnly}
	startGame(t, config, config, client.RoomConfig{})
}
