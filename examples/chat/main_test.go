package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func TestChat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := roomtest.New(t, roomtest.Config{})
		run := func(invite string, in io.Reader, out io.Writer) {
			config := client.Config{Servers: []string{world.Servers[0].URL}, Network: world.Machine(roomtest.MachineConfig{}).Network()}
			if err := chat(t.Context(), config, invite, in, out); err != nil {
				t.Error(err)
			}
		}
		in, keyboard := io.Pipe()
		screen, out := io.Pipe()
		go func() { run("", in, out); out.Close() }()
		shown := bufio.NewScanner(screen)
		expect := func(text string) (rest string) {
			t.Helper()
			shown.Scan()
			_, rest, found := strings.Cut(shown.Text(), text)
			if !found {
				t.Errorf("the host shows %q, want %q", shown.Text(), text)
			}
			return rest
		}

		invite := expect("invite: ")
		fmt.Fprintln(keyboard, "anyone?")
		expect("nobody is here")
		go run(invite, strings.NewReader("hi \x1b[2J\n"), io.Discard)
		expect(" joined")
		expect(` says "hi \x1b[2J"`)
		expect(" is gone (left)")
		keyboard.Close()
		for shown.Scan() {
			t.Errorf("the host also shows %q", shown.Text())
		}
	})
}
