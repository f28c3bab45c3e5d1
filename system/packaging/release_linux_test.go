//go:build system

package packaging

import (
	"runtime"
	"testing"
)

func TestReleaseArchive(t *testing.T) {
	source, dist := checkout(t), t.TempDir()
	archive := source.with("DIST="+dist).run("scripts/release", version, "linux/"+runtime.GOARCH)
	source.in(dist).run("sha256sum", "--check", "--strict", "roomlink_"+version+".sha256")
	bin := t.TempDir()
	source.run("tar", "-xzf", archive, "-C", bin, "--strip-components=1")
	tryCommands(t, bin)
	t.Run("takes the manual's commands", func(t *testing.T) { tryManual(t, bin) })
}

// Linking every platform is left to a release. macOS differs from Linux only in the endpoint.
func TestOtherPlatformsTypeCheck(t *testing.T) {
	checkout(t).with("GOOS=darwin", "GOARCH=arm64").run("go", "list", "-export", "./internal/endpoint")
	checkout(t).with("GOOS=windows", "GOARCH=amd64").run("go", "list", "-export", "./cmd/demo-peer", "./cmd/signal-server")
}
