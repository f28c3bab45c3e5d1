package wire

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var accessFrames = []Frame{
	Codes{Sender: "z"},
	Codes{"z", []AccessCode{{Ticket: Ticket{1}}, {Ticket{2}, time.UnixMilli(1_700_000_000_000).UTC(), "3F-K7QM-92XD", "rl1abc"}}},
	Heartbeat{"z", Nonce{1}},
	HeartbeatAck{Request: Nonce{1}},
	HeartbeatAck{Nonce{1}, true, ProveLease(HashToken("t"), Nonce{1})},
}

func TestAccessFramesRoundTripUpToTheirLimits(t *testing.T) {
	longest := AccessCode{Short: "3F-K7QM-92XD", Invite: strings.Repeat("a", MaxShortInviteBytes)}
	for _, frame := range append(accessFrames, Codes{"z", slices.Repeat([]AccessCode{longest}, MaxCodes)}) {
		if got, err := ParseFrame(must(EncodeFrame(frame))); err != nil || !reflect.DeepEqual(got, frame) {
			t.Errorf("%T: got %v, %v", frame, got, err)
		}
	}
	for i, codes := range [][]AccessCode{
		make([]AccessCode, MaxCodes+1), {{Short: longest.Short, Invite: longest.Invite + "a"}}, {{Short: longest.Short}}, {{Invite: "rl1"}},
		{{Short: "3f-k7qm-92xd", Invite: "rl1"}}, {{Expires: time.UnixMilli(-1)}}, {{Expires: time.UnixMilli(maxExpiry + 1)}},
	} {
		if _, err := EncodeFrame(Codes{"z", codes}); err == nil {
			t.Errorf("list %d passed", i)
		}
	}
	if text := fmt.Sprintf("%v %+v %#v", longest, longest, longest); strings.Contains(text, "K7QM") {
		t.Errorf("printed as %.80s", text)
	}
}

func FuzzAccessDecoders(f *testing.F) {
	for _, frame := range accessFrames {
		f.Add(must(EncodeFrame(frame)))
	}
	f.Add(EncodeRedeemRequest(RedeemRequest{Ticket: Ticket{1}, WaitSec: 99}))
	f.Add(EncodeRedeemRequest(RedeemRequest{Short: "3F-K7QM-92XD"}))
	f.Add(EncodeRedeemReply(RedeemReply{NewRoomID().Scope(), "rl1abc", true}))
	f.Add(EncodeRefusal(CodeUnknownCode))
	f.Fuzz(func(t *testing.T, data []byte) {
		if frame, err := ParseFrame(data); err == nil {
			if codes, ok := frame.(Codes); ok && !reflect.DeepEqual(must(ParseFrame(must(EncodeFrame(codes)))), frame) {
				t.Error("the codes changed")
			}
		}
		if request, err := ParseRedeemRequest(data); err == nil {
			if request.WaitSec < 0 || request.WaitSec > MaxRedeemWaitSec || must(ParseRedeemRequest(EncodeRedeemRequest(request))) != request {
				t.Errorf("request %+v", request)
			}
		}
		if reply, err := ParseRedeemReply(data); err == nil && must(ParseRedeemReply(EncodeRedeemReply(reply))) != reply {
			t.Error("the reply changed")
		}
		if cause := ParseRefusal(data); ParseRefusal(EncodeRefusal(cause)) != cause {
			t.Error("the cause changed")
		}
	})
}
