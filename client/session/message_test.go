package session_test

import (
	"math"
	"reflect"
	"testing"

	"github.com/pion/webrtc/v4"

	"github.com/roomlink/roomlink/client/session"
)

func TestDescriptionsConvertBothWays(t *testing.T) {
	for kind, want := range map[webrtc.SDPType]session.MessageType{webrtc.SDPTypeOffer: session.Offer, webrtc.SDPTypeAnswer: session.Answer} {
		message := session.FromDescription(webrtc.SessionDescription{Type: kind, SDP: "v=0"})
		back, ok := session.ToDescription(message)
		if _, isCandidate := session.ToCandidate(message); message.Type != want || !ok || isCandidate || back.Type != kind || back.SDP != "v=0" {
			t.Errorf("%v became %+v and then %+v", kind, message, back)
		}
	}
	for _, kind := range []webrtc.SDPType{webrtc.SDPTypePranswer, webrtc.SDPTypeRollback} {
		if message := session.FromDescription(webrtc.SessionDescription{Type: kind, SDP: "v=0"}); message.Validate() == nil {
			t.Errorf("%v would be sent as %+v", kind, message)
		}
	}
}

func TestCandidatesConvertBothWays(t *testing.T) {
	for _, candidate := range []webrtc.ICECandidateInit{
		{Candidate: "bare"},
		{Candidate: "full", SDPMid: new("audio"), SDPMLineIndex: new(uint16(math.MaxUint16)), UsernameFragment: new("ufrag")},
	} {
		message := session.FromCandidate(candidate)
		back, ok := session.ToCandidate(message)
		if _, isDescription := session.ToDescription(message); message.Validate() != nil || !ok || isDescription || !reflect.DeepEqual(back, candidate) {
			t.Errorf("%+v became %+v and then %+v", candidate, message, back)
		}
	}
	far := session.Message{Type: session.Candidate, Candidate: session.ICECandidate{Candidate: "far", SDPMLineIndex: new(uint64(1 << 16))}}
	if got, _ := session.ToCandidate(far); got.SDPMLineIndex != nil {
		t.Errorf("line 65536 became line %d", *got.SDPMLineIndex)
	}
}
