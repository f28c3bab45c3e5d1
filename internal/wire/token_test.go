package wire

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

const validTokenReply = `{"urls":["turn:192.0.2.1:3478?transport=udp","turns:relay.test"],"username":"300:peer","credential":"hunter2","ttlSec":300}`

func TestTokenReplyRoundTrip(t *testing.T) {
	reply, err := ParseTokenReply([]byte(validTokenReply))
	if encoded := EncodeTokenReply(reply); err != nil || string(encoded) != validTokenReply {
		t.Errorf("got %s, %v", encoded, err)
	}
}

func TestParseTokenReplyRefuses(t *testing.T) {
	for name, edit := range map[string][2]string{
		"STUN URL":        {"turns:", "stun:"},
		"URL of no host":  {"relay.test", ""},
		"URL with space":  {"relay.test", "relay test"},
		"no URLs":         {`"urls"`, `"uris"`},
		"17 URLs":         {`[`, `[` + strings.Repeat(`"turn:a",`, 15)},
		"no username":     {"300:peer", ""},
		"long credential": {"hunter2", strings.Repeat("hunter2", 74)},
		"not UTF-8":       {"hunter2", "hunter2\xff"},
		"control":         {"hunter2", `hunter2\n`},
		"zero TTL":        {":300}", ":0}"},
		"TTL over a day":  {":300}", ":86401}"},
		"TTL as text":     {":300}", `:"hunter2"}`},
		"over 32 KiB":     {"}", "}" + strings.Repeat(" ", MaxTokenReplyBytes)},
	} {
		_, err := ParseTokenReply([]byte(strings.Replace(validTokenReply, edit[0], edit[1], 1)))
		if !errors.Is(err, ErrMalformed) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzParseTokenReply(f *testing.F) {
	f.Add([]byte(validTokenReply))
	f.Fuzz(func(t *testing.T, data []byte) {
		reply, err := ParseTokenReply(data)
		if err != nil {
			return
		}
		if again, err := ParseTokenReply(EncodeTokenReply(reply)); err != nil || !reflect.DeepEqual(again, reply) {
			t.Fatalf("%+v became %+v, %v", reply, again, err)
		}
	})
}

func FuzzParseTokenRequest(f *testing.F) {
	f.Add(EncodeTokenRequest(TokenRequest{frameSigner.ID(), SignProof(frameSigner, TURNRoom, frameTime, Nonce{})}))
	f.Fuzz(func(t *testing.T, data []byte) {
		request, err := ParseTokenRequest(data)
		if err != nil {
			return
		}
		if again, err := ParseTokenRequest(EncodeTokenRequest(request)); err != nil || again != request {
			t.Fatalf("%+v became %+v, %v", request, again, err)
		}
	})
}
