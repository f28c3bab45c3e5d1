//go:build system

package packaging

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// invocation finds a program where a shell starts one, and its arguments.
	invocation = regexp.MustCompile(`(?m)(?:^|[(|&;]) *(?:\w+=\S* +)*(?:go run \S+/|\./)?(demo-peer|signal-server)(?:@\S+)?((?: +(?:'[^']*'|"[^"]*"|[^\s#&|;<>)]+))*)`)
	argument   = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
)

// tryManual gives each command in the pages' sh blocks to its program, with --help
// added. The program then parses the flags and their values, and runs nothing.
func tryManual(t *testing.T, bin string) {
	source, tried := checkout(t), map[string]int{}
	for page := range strings.FieldsSeq(source.run("git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md")) {
		text, err := os.ReadFile(filepath.Join(source.dir, page))
		check(t, err)
		for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
			for _, call := range invocation.FindAllStringSubmatch(strings.ReplaceAll(block[1], "\\\n", " "), -1) {
				tried[call[1]]++
				if output, err := askHelp(source.in(t.TempDir()), filepath.Join(bin, call[1]), call[2]); err != nil {
					t.Errorf("%s: %s%s\n%s", page, call[1], call[2], output)
				}
			}
		}
	}
	if t.Log(tried); len(tried) != 2 {
		t.Error("want commands of both programs")
	}
	for program := range tried {
		if _, err := askHelp(source, filepath.Join(bin, program), "--no-such-flag"); err == nil {
			t.Errorf("with --help, %s accepts any flag, so this test proves nothing", program)
		}
	}
}

func askHelp(s shell, program, arguments string) ([]byte, error) {
	args := []string{"--help"}
	for _, word := range argument.FindAllString(arguments, -1) {
		args = append(args, strings.Trim(word, `'"`))
	}
	return s.command(program, args...).CombinedOutput()
}
