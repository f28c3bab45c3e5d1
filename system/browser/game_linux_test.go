//go:build system

package browser

import (
	"bufio"
	"context"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

var screenshot = flag.String("screenshot", "", "write a picture of the game to this `file`")

func TestGameExample(t *testing.T) {
	program := filepath.Join(built, "game")
	if os.Getenv(lanVariable) == "" { // The desk cannot download modules.
		check(exec.Command("go", "build", "-o", program, "../../examples/game").Run())
	}
	inLab(t, func(l *lab) {
		start := func(args ...string) (io.Writer, *bufio.Scanner) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
			cmd := exec.CommandContext(ctx, program, args...)
			cmd.Stderr, cmd.Cancel = os.Stderr, func() error { return cmd.Process.Signal(os.Interrupt) }
			input, output := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
			check(cmd.Start())
			t.Cleanup(func() { cancel(); _ = output.Close(); _ = cmd.Wait() })
			return input, bufio.NewScanner(output)
		}
		shows := func(page *tab, text string) {
			page.await(`document.getElementById("status").textContent.includes("` + text + `")`)
		}
		_, served := start("serve", pageAddr+":0")
		served.Scan()
		host := l.laptops[0].open(served.Text())
		shows(host, "You are P1")
		host.await(`performance.getEntriesByName(location.origin + "/game.wasm").some(e => e.encodedBodySize < e.decodedBodySize / 2)`)
		ended := eval[string](host, "location.href")
		host.do(chromedp.Reload())
		shows(host, "You are P1")
		host.await(`location.href !== "` + ended + `"`)
		link := eval[string](host, "location.href")
		guest := l.laptops[1].open(link)
		shows(guest, "You are P2")

		shows(l.laptops[1].open(link), "You are P3")

		// The fourth seat starts in the row of the first coin.
		keys, screen := start("play", link)
		shows(host, "P4: 0")
		must(io.WriteString(keys, "d"))
		scored := `/P4: [1-9]/.test(document.getElementById("status").textContent)`
		host.await(scored)
		guest.await(scored)

		// The terminal sees the guest leave the left edge.
		guest.do(chromedp.KeyEvent("d"))
		for moved := false; !moved; {
			if !screen.Scan() {
				t.Fatal("the game has ended in the terminal")
			}
			before, _, found := strings.Cut(screen.Text(), "mP2")
			moved = found && strings.Count(before, ".") > 20
		}

		if *screenshot != "" {
			host.do(chromedp.EmulateViewport(672, 430))
			check(os.WriteFile(*screenshot, run(host, chromedp.CaptureScreenshot()), 0o600))
		}
		must(io.WriteString(keys, "q"))
		for screen.Scan() { // It reads the screen to its end.
		}
		host.await(`!document.getElementById("status").textContent.includes("P4")`)
	})
}
