//go:build wasip1

// Command workers is package durable as a WebAssembly library, for the adapter
// in deploy/workers. The script build there makes it.
package main

import (
	"runtime/debug"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/durable"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

var engine = durable.New()

// An isolate has 128 MB for everything, and WebAssembly never gives memory back.
func init() { debug.SetMemoryLimit(48 << 20) }

func main() {}

// Each of these has the adapter prepare some bytes, and returns their size for take.

//go:wasmimport adapter event
func eventJSON() int32

//go:wasmimport adapter data
func eventData() int32

//go:wasmimport adapter list
func listJSON(keys string) int32

//go:wasmimport adapter sockets
func socketsJSON() int32

//go:wasmimport adapter copy
//go:noescape
func copyTo(buffer *byte)

func take(size int32) []byte {
	buffer := make([]byte, size)
	copyTo(unsafe.SliceData(buffer))
	return buffer
}

//go:wasmimport adapter reply
func reply(decision string)

//go:wasmimport adapter fail
func fail(message string)

// handle ends with a call of reply or fail.
//
//go:wasmexport handle
func handle() {
	decision, err := engine.Handle(decode[durable.Event](eventJSON()), take(eventData()), store{})
	if err != nil {
		fail(err.Error())
	} else {
		reply(encode(decision))
	}
}

// store is that of the object whose event is being handled.
type store struct{}

func (store) List(keys durable.Range) [][2]string { return decode[[][2]string](listJSON(encode(keys))) }

func (store) Sockets() map[reducer.ConnID]reducer.Traffic {
	return decode[map[reducer.ConnID]reducer.Traffic](socketsJSON())
}

func decode[T any](size int32) (value T) {
	if err := json.Unmarshal(take(size), &value, jsontext.AllowInvalidUTF8(true)); err != nil {
		panic(err) // The adapter and this program do not belong together.
	}
	return value
}

func encode[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // Replies hold only numbers and checked text.
	}
	return string(text)
}

// These say how much of a frame or a body to pass: enough to see that it is too large.

//go:wasmexport frameBytes
func frameBytes() int32 { return wire.MaxFrameBytes + 1 }

//go:wasmexport bodyBytes
func bodyBytes() int32 { return wire.MaxTokenRequestBytes + 1 }
