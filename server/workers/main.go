//go:build wasip1

// Command workers is package durable as a WebAssembly library, for the adapter
// in deploy/workers. The script build there makes it.
package main

import (
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/durable"
)

var engine = durable.New()

func main() {}

// read has the adapter copy in the event and its data.
//
//go:wasmimport adapter read
//go:noescape
func read(event, data *byte)

//go:wasmimport adapter reply
//go:noescape
func reply(json *byte, size int32)

//go:wasmimport adapter fail
func fail(message string)

// handle calls read, and then reply or fail.
//
//go:wasmexport handle
func handle(eventSize, dataSize int32) {
	event, data := make([]byte, eventSize), make([]byte, dataSize)
	read(unsafe.SliceData(event), unsafe.SliceData(data))
	if text, err := decide(event, data); err != nil {
		fail(err.Error())
	} else {
		reply(unsafe.SliceData(text), int32(len(text)))
	}
}

func decide(text, data []byte) ([]byte, error) {
	var event durable.Event
	if err := json.Unmarshal(text, &event, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	decision, err := engine.Handle(event, data)
	if err != nil {
		return nil, err
	}
	return json.Marshal(decision)
}

// These say how much of a frame or a body to pass: enough to see that it is too large.

//go:wasmexport frameBytes
func frameBytes() int32 { return wire.MaxFrameBytes + 1 }

//go:wasmexport bodyBytes
func bodyBytes() int32 { return wire.MaxTokenRequestBytes + 1 }
