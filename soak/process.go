//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/rpc"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// patience bounds each call to a child. Leave may take a minute.
	patience = 90 * time.Second
	// serverGOGC makes a few scrapes enough to start a collection.
	serverGOGC = 20
)

// process is a child. It is killed when the run ends, or this process does.
type process struct {
	cmd      *exec.Cmd
	stopping atomic.Bool
	exited   chan struct{}
}

func (l *lab) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.ctx, program, args...)
	// In a group of its own, a child does not hear Ctrl-C before its parent.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// watch reaps a started child, and ends the run if it exits unasked.
func (l *lab) watch(name string, cmd *exec.Cmd) *process {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	l.children.Go(func() {
		defer close(p.exited)
		if err := cmd.Wait(); !p.stopping.Load() {
			l.abort(errors.Join(fmt.Errorf("%s has exited", name), err))
		}
	})
	return p
}

func (p *process) stop(signal syscall.Signal) error {
	p.stopping.Store(true)
	if err := p.cmd.Process.Signal(signal); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(patience):
		return fmt.Errorf("a child ignores the signal %q", signal)
	}
}

// player is the parent's handle on a Player.
type player struct {
	*process
	lab   *lab
	name  string
	rpc   *rpc.Client
	joins atomic.Int64
}

func (l *lab) startPlayer(name string) (*player, error) {
	cmd := l.command("/proc/self/exe")
	cmd.Env, cmd.Stderr = []string{playerVariable + "=" + name}, os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	return &player{process: l.watch(name, cmd), lab: l, name: name, rpc: rpc.NewClient(pipes{out, in})}, nil
}

// call gives an rpc.ServerError if the method itself failed.
func (p *player) call(method string, argument, reply any) error {
	hung := time.AfterFunc(patience, func() { p.lab.abort(fmt.Errorf("%s hangs in %s", p.name, method)) })
	defer hung.Stop()
	return p.rpc.Call("Player."+method, argument, reply)
}

func (p *player) usage() (u Usage, err error) {
	err = p.call("Usage", struct{}{}, &u)
	return u, err
}

// server is a signal-server, which keeps its ports across restarts.
type server struct {
	*process
	name string
	env  []string
	// relays turns on its TURN relay.
	relays bool
	ready  struct {
		URL   string   `json:"url"`
		Admin string   `json:"admin"`
		TURN  []string `json:"turn"`
	}
}

func (l *lab) startServer(s *server) error {
	const anyPort = "127.0.0.1:0"
	listen, turn := anyPort, anyPort
	if s.process != nil {
		listen = strings.TrimSuffix(strings.TrimPrefix(s.ready.URL, "ws://"), "/ws")
	}
	if len(s.ready.TURN) > 0 {
		turn = strings.TrimPrefix(s.ready.TURN[0], "turn:")
	}
	cmd := l.command(l.serverProgram, "--json", "--listen", listen, "--admin-listen", anyPort)
	if s.relays {
		cmd.Args = append(cmd.Args, "--turn-listen", turn, "--turn-allow", "127.0.0.1/32")
	}
	// All players share one address, and so its rate limit.
	cmd.Env = append([]string{"RATE_LIMIT_PER_MIN=1000000", "GOGC=" + strconv.Itoa(serverGOGC)}, s.env...)
	log := &serverLog{}
	cmd.Stderr = log
	out, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	if json.NewDecoder(out).Decode(&s.ready) != nil {
		err := cmd.Wait()
		return fmt.Errorf("%s did not start: %w: %s", s.name, err, log.last)
	}
	s.process = l.watch(s.name, cmd)
	return nil
}

// serverLog keeps a server's last words, and shows a panic at once.
type serverLog struct {
	last     string
	panicked bool
}

func (s *serverLog) Write(text []byte) (int, error) {
	s.last = string(text)
	if s.panicked = s.panicked || strings.Contains(s.last, "panic") || strings.Contains(s.last, "fatal error"); s.panicked {
		return os.Stderr.Write(text)
	}
	return len(text), nil
}

// usage scrapes until the garbage of scraping has caused three collections. The
// goal for the next one then gives the live heap, to within a constant.
func (s *server) usage() (Usage, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	const collections = "go_gc_duration_seconds_count"
	first, err := s.scrape(ctx)
	m := first
	for err == nil && m[collections] < first[collections]+3 {
		m, err = s.scrape(ctx)
	}
	return Usage{
		goroutines:  int(m["go_goroutines"]),
		descriptors: int(m["process_open_fds"]),
		heap:        int(m["go_memstats_next_gc_bytes"] * 100 / (100 + serverGOGC)),
	}, err
}

func (s *server) scrape(ctx context.Context) (map[string]float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.ready.Admin+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity") // A compressor is a megabyte of heap.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	metrics, lines := map[string]float64{}, bufio.NewScanner(response.Body)
	for lines.Scan() {
		name, text, _ := strings.Cut(lines.Text(), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			metrics[name] = value
		}
	}
	for _, name := range []string{"go_goroutines", "process_open_fds", "go_memstats_next_gc_bytes"} {
		if metrics[name] == 0 {
			return nil, errors.Join(fmt.Errorf("%s has no metric %s", s.name, name), lines.Err())
		}
	}
	return metrics, lines.Err()
}
