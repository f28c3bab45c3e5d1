// Package client puts a game into peer-to-peer WebRTC rooms.
//
// A [Client] hosts or joins a [Room]. The room sends without blocking, and
// reports everything that happens as one ordered stream of events, which a game
// loop reads with [Room.Poll] and other programs with [Room.Events].
//
// # The promise
//
// For each peer a game sees PeerJoined, messages, then exactly one PeerLeft with
// a cause. Between them, the messages of each reliable channel arrive once,
// whole and in order. What was sent before a clean leave arrives before the
// PeerLeft, whose cause is then [Left]; any other cause means that the last
// messages may be missing.
//
// Every queue is bounded per peer, so a slow or flooding peer harms no other.
// When a game stops reading, reliable traffic pushes back on its sender, who
// gets [ErrQueueFull], and unreliable traffic drops the oldest.
//
// A context bounds its own call, never the room. Close returns when every
// goroutine and socket is gone. All methods are safe for concurrent use.
package client
