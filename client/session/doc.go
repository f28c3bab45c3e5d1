// Package session does signaling in one scope: it signs what goes out, verifies
// and deduplicates what comes in, and picks the transport for each peer.
//
// It knows nothing of rooms or peer connections, so a program that drives pion
// itself can use it to carry offers, answers and candidates:
//
//   - Agree on a scope, with [NewRoomID] at one end and [ParseRoomID] at the other.
//   - Make a [Session], and attach the [WebSocket] that [Dial] returns.
//   - Send what [FromDescription] and [FromCandidate] make of pion's values.
//   - Read [Session.Events], and give pion the results of [ToDescription] and
//     [ToCandidate].
//
// Package dialer adds finding a room and reconnecting.
package session
