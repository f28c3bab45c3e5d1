package chat

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/roomlink/roomlink/client"
	"github.com/roomlink/roomlink/roomtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// converse chats in room until stop is called, which returns the notes.
func converse(t *testing.T, room *client.Room, config Config) (stop func() []string) {
	var notes []string
	var mu sync.Mutex
	config.Patience = 10 * time.Second
	config.Show = func(client.Event) error { return nil }
	config.Notef = func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		notes = append(notes, fmt.Sprintf(format, args...))
	}
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- Run(ctx, room, config) }()
	return func() []string {
		cancel()
		if err := <-result; err != nil {
			t.Error(err)
		}
		return notes
	}
}

func wantLines(t *testing.T, player *roomtest.Player, lines ...string) {
	t.Helper()
	for _, want := range lines {
		if got := string(player.Await(client.Message).Data); got != want {
			t.Fatalf("heard %.40q (%d bytes), want %.40q (%d bytes)", got, len(got), want, len(want))
		}
	}
}

func TestInputWaitsForAPeerAndForItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		world := roomtest.New(t, roomtest.Config{})
		room := world.Player(roomtest.PlayerConfig{}).MustHost(client.RoomConfig{})
		lines := []string{"first", "", " spaces "}
		for i := range 10 { // More than the sender's and the receiver's queues hold.
			lines = append(lines, strings.Repeat(fmt.Sprint(i), 1<<20))
		}
		stop := converse(t, room, Config{Input: strings.NewReader(strings.Join(lines, "\r\n"))})
		time.Sleep(5 * time.Second)
		guest := world.Player(roomtest.PlayerConfig{})
		guest.MustJoin(room.Invite())
		time.Sleep(20 * time.Second)
		wantLines(t, guest, lines...)
		if notes := stop(); len(notes) > 0 {
			t.Errorf("notes = %q", notes)
		}
	})
}

func readAll(t *testing.T, text string, command func(string)) (lines [][]byte) {
	in := newInput()
	go func() {
		defer close(in.lines)
		if err := in.read(t.Context(), strings.NewReader(text), command); err != nil {
			t.Error(err)
		}
	}()
	for line := range in.lines {
		in.space.Release(int64(len(line)))
		lines = append(lines, line)
	}
	return lines
}

// Each line is one message or one command, and loses only its ending and one slash.
func FuzzInput(f *testing.F) {
	f.Add("one\r\n\n/yes 1\n//two\n/\n three")
	f.Fuzz(func(t *testing.T, text string) {
		var messages, commands, wantMessages, wantCommands []string
		for line := range strings.Lines(text) {
			line, slashed := strings.CutPrefix(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), "/")
			if slashed && !strings.HasPrefix(line, "/") {
				wantCommands = append(wantCommands, line)
			} else {
				wantMessages = append(wantMessages, line)
			}
		}
		for _, line := range readAll(t, text, func(command string) { commands = append(commands, command) }) {
			messages = append(messages, string(line))
		}
		if !slices.Equal(messages, wantMessages) || !slices.Equal(commands, wantCommands) {
			t.Errorf("%q gives the messages %q and the commands %q", text, messages, commands)
		}
	})
}

func TestRestOfALongLineIsNoCommand(t *testing.T) {
	var commands []string
	lines := readAll(t, strings.Repeat("x", client.MaxReliableBytes)+"/yes 1\n/no 1\n", func(text string) { commands = append(commands, text) })
	if len(lines) != 2 || string(lines[1]) != "/yes 1" || len(commands) != 1 || commands[0] != "no 1" {
		t.Errorf("%d lines, and the commands %q", len(lines), commands)
	}
}

func TestRefusedGuestAsksAgainLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int32
		world := roomtest.New(t, roomtest.Config{RTT: 50 * time.Millisecond})
		host := world.Player(roomtest.PlayerConfig{Client: client.Config{
			Ask: func(context.Context, string, client.Member, client.Capability) bool { return asked.Add(1) > 1 },
		}})
		code, err := host.MustHost(client.RoomConfig{}).MintCode(client.CodeConfig{})
		if err != nil {
			t.Fatal(err)
		}
		input, keyboard := io.Pipe()
		defer keyboard.Close()
		stop := converse(t, world.Player(roomtest.PlayerConfig{}).MustJoin(code.Invite), Config{Input: input})
		fmt.Fprint(keyboard, "one\ntwo\n")
		time.Sleep(askAgainAfter + time.Second)
		fmt.Fprint(keyboard, "three\nfour\n")
		wantLines(t, host, "three", "four")
		notes := strings.Join(stop(), "\n")
		if asked.Load() != 2 || strings.Count(notes, "not sent") != 2 || !strings.Contains(notes, `"one"`) || !strings.Contains(notes, `"two"`) {
			t.Errorf("asked %d times, with the notes:\n%s", asked.Load(), notes)
		}
	})
}

func TestLineBeyondTheLimitComesInWholeCharacters(t *testing.T) {
	long := strings.Repeat("世", client.MaxReliableBytes/3+10)
	lines := readAll(t, long+"\r\nnext", nil)
	if len(lines) != 3 {
		t.Fatalf("%d lines", len(lines))
	}
	head, tail, next := lines[0], lines[1], lines[2]
	if string(head)+string(tail) != long || !utf8.Valid(head) || len(head) > client.MaxReliableBytes || string(next) != "next" {
		t.Errorf("parts have %d and %d bytes, then comes %.40q", len(head), len(tail), next)
	}
}

func TestLineIsHalvedForAPeerThatCannotTakeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		players := roomtest.New(t, roomtest.Config{}).Room(2, client.RoomConfig{})
		half := strings.Repeat("x", client.MaxReliableBytes/2)
		defer converse(t, players[0].Room, Config{Input: strings.NewReader(half + half + "y\n")})()
		wantLines(t, players[1], half, half+"y")
	})
}

func TestNewcomersFirstLineReachesEveryMember(t *testing.T) {
	for _, star := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			world := roomtest.New(t, roomtest.Config{RTT: 50 * time.Millisecond})
			players := world.Room(3, client.RoomConfig{Star: star})
			room := world.Player(roomtest.PlayerConfig{}).MustJoin(players[0].Room.Invite())
			defer converse(t, room, Config{Input: strings.NewReader("hello\n"), For: time.Second})()
			if star {
				players = players[:1]
			}
			for _, player := range players {
				wantLines(t, player, "hello")
			}
		})
	}
}

func TestEchoGivesUpOnASenderWhoNeverReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		players := roomtest.New(t, roomtest.Config{}).Room(3, client.RoomConfig{})
		host := players[0].ID()
		stop := converse(t, players[0].Room, Config{Input: io.MultiReader(), Echo: true})
		for range 12 {
			if err := players[1].Room.SendWait(t.Context(), host, client.Reliable, make([]byte, 1<<20)); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(15 * time.Second)
		if err := players[2].Room.Send(host, client.Unreliable, []byte("ping")); err != nil {
			t.Fatal(err)
		}
		if echo := players[2].Await(client.Message); string(echo.Data) != "ping" || echo.Channel != client.Unreliable {
			t.Errorf("echo = %+v", echo)
		}
		if notes := stop(); len(notes) == 0 || !strings.Contains(notes[0], "no longer echoing to "+players[1].ID().Short()) {
			t.Errorf("notes = %q", notes)
		}
	})
}
