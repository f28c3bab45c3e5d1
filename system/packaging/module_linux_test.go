//go:build system

package packaging

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// publish tags a copy of the working tree in a repository of its own. The shell
// that it returns gets roomlink from there, and other modules from this machine's cache.
func publish(t *testing.T) shell {
	source, repository := checkout(t), t.TempDir()
	source.run("go", "mod", "download")
	downloads := filepath.Join(source.run("go", "env", "GOMODCACHE"), "cache", "download")

	git := source.with("GIT_DIR="+repository, "GIT_INDEX_FILE="+filepath.Join(repository, "index"), "GIT_CONFIG_GLOBAL="+os.DevNull)
	git.run("git", "init", "--bare")
	git = git.with("GIT_WORK_TREE=" + source.dir)
	git.run("git", "add", ".")
	git.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", version)
	git.run("git", "tag", version)

	return source.in(t.TempDir()).with(
		"GOMODCACHE="+t.TempDir(), "GOPROXY=file://"+downloads, "GONOPROXY="+module, "GOSUMDB=off",
		"CGO_ENABLED=0", // With -trimpath, it shares the release's compiled packages.
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
	)
}

// go install also refuses a module whose go.mod has a replace line.
func TestNewModuleRunsTheFirstProgram(t *testing.T) {
	user, bin := publish(t), t.TempDir()
	user.with("GOBIN="+bin).run("go", "install", "-trimpath", module+"/cmd/...@"+version)
	machine, url := tryCommands(t, bin)

	program, err := os.ReadFile("../../examples/hello/main.go")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(user.dir, "main.go"), program, 0o600))
	user.run("go", "mod", "init", "example.com/hello")
	user.run("go", "get", module+"/client@"+version)
	user.run("go", "build", "-trimpath")
	if got := machine.Run(filepath.Join(user.dir, "hello"), url); strings.TrimSpace(got) != `Ann heard "hello"` {
		t.Errorf("the program prints %q", got)
	}
}
