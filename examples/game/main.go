//go:build !js

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/term"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := errors.New("usage: game serve [ADDRESS] | game play LINK")
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "serve":
		err = serve(ctx, "localhost:8080")
	case len(args) == 2 && args[0] == "serve":
		err = serve(ctx, args[1])
	case len(args) == 2 && args[0] == "play":
		err = playInTerminal(ctx, args[1])
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func playInTerminal(ctx context.Context, link string) error {
	if input := int(os.Stdin.Fd()); term.IsTerminal(input) {
		cooked, err := term.MakeRaw(input)
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(input, cooked) }()
	}
	ctx, quit := context.WithCancel(ctx)
	keys := make(chan string)
	go func() { // It ends with the program, since a read of the terminal cannot be interrupted.
		defer quit()
		input := bufio.NewScanner(os.Stdin)
		for input.Split(bufio.ScanRunes); input.Scan() && input.Text() != "q" && input.Text() != "\x03"; {
			keys <- input.Text()
		}
	}()
	fmt.Print("\x1b[2J")
	return play(ctx, link, keys, drawInTerminal)
}

func drawInTerminal(g *game, link string) {
	cells, scores := map[point]string{g.board.Coin: "\x1b[33m()\x1b[0m"}, ""
	for seat := range seats {
		if runner, ok := g.runners[seat]; ok {
			cells[runner.At] = fmt.Sprintf("\x1b[30;4%cmP%d\x1b[0m", "612547"[seat], seat+1)
			scores += fmt.Sprintf("P%d: %d   ", seat+1, g.board.Scores[seat])
		}
	}
	var frame strings.Builder
	for y := range height {
		for x := range width {
			frame.WriteString(cmp.Or(cells[point{x, y}], " ."))
		}
		frame.WriteString("\r\n")
	}
	fmt.Printf("\x1b[H%s%s\x1b[K\r\nYou are P%d. WASD steers, space stops, Q quits. Others join at\r\n%s\r\n", &frame, scores, g.room.Seat()+1, link)
}
