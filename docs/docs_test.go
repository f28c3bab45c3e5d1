// Package docs holds the manual. Its tests keep the pages true to the code.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var root = os.DirFS("..")

// filesNamed returns the project's files that have this extension, by path.
func filesNamed(t *testing.T, extension string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "node_modules" || entry.Name() == ".git":
			return fs.SkipDir
		case path.Ext(name) == extension:
			content, err := fs.ReadFile(root, name)
			files[name] = string(content)
			return err
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d %s files: %v", len(files), extension, err)
	}
	return files
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

// Each Go block is an excerpt of an example or a test, and so is compiled and run.
func TestGoBlocksAreRealCode(t *testing.T) {
	var sources []string
	for name, source := range filesNamed(t, ".go") {
		if strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "examples/") {
			sources = append(sources, squeeze(source))
		}
	}
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```")
	for name, page := range filesNamed(t, ".md") {
		for _, block := range blocks.FindAllStringSubmatch(page, -1) {
			code := squeeze(block[1])
			if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, code) }) {
				t.Errorf("%s: no example or test holds this:\n%s", name, block[1])
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	links := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	notInAnchor := regexp.MustCompile(`[^a-z0-9 _-]`)
	pages := filesNamed(t, ".md")
	for name, page := range pages {
		for _, link := range links.FindAllStringSubmatch(page, -1) {
			target, found := name, link[2] == ""
			if link[1] != "" {
				target = path.Join(path.Dir(name), link[1])
			}
			for line := range strings.Lines(pages[target]) {
				heading := strings.TrimSpace(notInAnchor.ReplaceAllString(strings.ToLower(line), ""))
				found = found || strings.HasPrefix(line, "#") && strings.ReplaceAll(heading, " ", "-") == link[2]
			}
			if _, err := fs.Stat(root, target); err != nil || !found {
				t.Errorf("%s: %s leads nowhere", name, link[0])
			}
		}
	}
}

func TestEveryErrorIsExplained(t *testing.T) {
	page, exported := filesNamed(t, ".md")["docs/troubleshooting.md"], regexp.MustCompile(`(?m)^(?:\t|var )(Err[A-Z]\w*) +=`)
	for name, source := range filesNamed(t, ".go") {
		for _, match := range exported.FindAllStringSubmatch(source, -1) {
			if path.Dir(name) == "client" && !strings.Contains(page, "`"+match[1]+"`") {
				t.Errorf("troubleshooting.md lacks client.%s", match[1])
			}
		}
	}
}
