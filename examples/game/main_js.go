package main

import (
	"context"
	"fmt"
	"math"
	"syscall/js"
)

const cell = 20 // pixels

var (
	document = js.Global().Get("document")
	location = js.Global().Get("location")
	history  = js.Global().Get("history")
	canvas   = document.Call("querySelector", "canvas").Call("getContext", "2d")
	status   = document.Call("getElementById", "status")
	colours  = [seats]string{"#4dd0e1", "#ff7b72", "#7ee787", "#d2a8ff", "#79a8ff", "#f0f0f0"}
)

func main() {
	keys := make(chan string, 8)
	document.Set("onkeydown", js.FuncOf(func(_ js.Value, args []js.Value) any {
		select { // A callback must not block.
		case keys <- args[0].Get("key").String():
		default:
		}
		return nil
	}))
	link := location.Get("origin").String() + "/"
	if !reloadedAlone() {
		link += location.Get("hash").String()
	}
	err := play(context.Background(), link, keys, drawOnCanvas)
	document.Set("onkeydown", nil)
	status.Set("textContent", err.Error())
}

// reloadedAlone reports whether the room in the page's address ended with a
// reload, for want of another player. The history entry's state remembers that.
func reloadedAlone() bool {
	navigation := js.Global().Get("performance").Call("getEntriesByType", "navigation").Index(0)
	return history.Get("state").Truthy() && navigation.Get("type").String() == "reload"
}

func drawOnCanvas(g *game, link string) {
	if alone := len(g.room.Members()) == 1; location.Get("href").String() != link || history.Get("state").Truthy() != alone {
		history.Call("replaceState", alone, "", link)
	}
	canvas.Call("clearRect", 0, 0, width*cell, height*cell)
	disc(g.board.Coin, 0.3, "#ffd33d", "")
	text := fmt.Sprintf("You are P%d.", g.room.Seat()+1)
	for seat := range seats {
		if runner, ok := g.runners[seat]; ok {
			disc(runner.At, 0.5, colours[seat], fmt.Sprint(seat+1))
			text += fmt.Sprintf("   P%d: %d", seat+1, g.board.Scores[seat])
		}
	}
	status.Set("textContent", text)
}

func disc(at point, radius float64, colour, label string) {
	x, y := at.X*cell+cell/2, at.Y*cell+cell/2
	canvas.Set("fillStyle", colour)
	canvas.Call("beginPath")
	canvas.Call("arc", x, y, radius*cell, 0, 2*math.Pi)
	canvas.Call("fill")
	canvas.Set("fillStyle", "black")
	canvas.Set("font", "bold 14px sans-serif")
	canvas.Call("fillText", label, x-4, y+5)
}
