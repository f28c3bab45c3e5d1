//go:build system

package browser

import (
	"context"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/chromedp/chromedp"
)

// patience bounds every wait for a page.
const patience = 90 * time.Second

// laptop is a machine with Chromium, which starts with its first tab.
type laptop struct {
	lab       *lab
	namespace string
	port      string // on the hub
	browser   context.Context
}

// start leaves out chromedp's usual flags, which turn off the throttling of hidden tabs.
func (m *laptop) start() {
	allocator, stop := chromedp.NewExecAllocator(context.Background(),
		chromedp.ExecPath("chromium"), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-sync", true),
		chromedp.Flag("host-resolver-rules", "MAP "+signalName+" "+signalAddr),
		chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
			cmd.Path, cmd.Args = must(exec.LookPath("ip")), append([]string{"ip", "netns", "exec", m.namespace}, cmd.Args...)
			cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		}))
	browser, quit := chromedp.NewContext(allocator)
	m.lab.t.Cleanup(func() { quit(); stop() })
	check(chromedp.Do(browser))
	m.browser = browser
}

// setCable plugs the laptop in or out at the hub, so that the laptop itself sees no change.
func (m *laptop) setCable(in bool) {
	change := map[bool]string{true: "master switch", false: "nomaster"}[in]
	check(exec.Command("ip", append([]string{"-n", m.lab.hub, "link", "set", m.port}, strings.Fields(change)...)...).Run())
}

// tab is one page. An uncaught exception or a panic in it fails the test.
type tab struct {
	lab   *lab
	ctx   context.Context
	close func()
}

func (m *laptop) open(url string, options ...chromedp.ContextOption) *tab {
	if m.browser == nil {
		m.start()
	}
	ctx, cancel := chromedp.NewContext(m.browser, options...)
	t, messages := m.lab.t, chromedp.Console(ctx)
	var logging sync.WaitGroup
	logging.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if t.Log("console:", message); message.IsException() || strings.Contains(message.Text, "released function") {
				t.Error("the page has failed")
			}
		}
	})
	page := &tab{m.lab, ctx, func() { cancel(); logging.Wait() }}
	t.Cleanup(page.close)
	page.do(chromedp.Navigate(url))
	return page
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.lab.t.Helper()
	run(p, chromedp.Steps(steps...))
}

func run[T any](p *tab, action chromedp.Action[T]) T {
	p.lab.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		p.lab.t.Fatal(err)
	}
	return result
}

func eval[T any](p *tab, expression string) T {
	p.lab.t.Helper()
	return run(p, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// await waits until a JavaScript expression is true.
func (p *tab) await(condition string) {
	p.lab.t.Helper()
	p.lab.eventually(condition, func() bool { return eval[bool](p, "Boolean("+condition+")") })
}

func (l *lab) eventually(what string, holds func() bool) {
	l.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.t.Fatalf("gave up waiting until %.200s", what)
		}
	}
}
