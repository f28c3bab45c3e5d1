package gossip

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualShowsTheExample(t *testing.T) {
	manual, err := os.ReadFile("../../docs/gossip.md")
	check(t, err)
	example, err := os.ReadFile("example_test.go")
	check(t, err)
	_, shown, _ := strings.Cut(string(manual), "```go")
	shown, _, _ = strings.Cut(shown, "```")
	if shown == "" || !strings.Contains(strings.ReplaceAll(string(example), "\n\t", "\n"), shown) {
		t.Errorf("docs/gossip.md shows code that is not in example_test.go:%s", shown)
	}
}
