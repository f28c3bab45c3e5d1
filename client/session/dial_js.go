package session

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall/js"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/network"
)

// rehearsalTimeout bounds how much longer than the upgrade its rehearsal may take.
const rehearsalTimeout = time.Second

// mixedContentError is a browser's own refusal of plaintext.
type mixedContentError struct{}

func (mixedContentError) Error() string {
	return "the browser blocks ws:// from an https page as mixed content: use a wss:// URL"
}

func (mixedContentError) Unwrap() error { return network.ErrPlaintext }

// open sets w.conn. A page sees nothing of the answer to its upgrade, so the
// response is that of a rehearsal, which runs beside it.
func (w *WebSocket) open(ctx context.Context, client *http.Client, target *url.URL, config DialConfig, _ [][]byte) (*http.Response, error) {
	address := target.String()
	if w.access.Token != "" { // A page's WebSocket can have no headers.
		address += "&token=" + url.QueryEscape(w.access.Token)
	}
	rehearsing, stop := context.WithCancel(ctx)
	defer stop()
	rehearsed := make(chan *http.Response)
	go func() { rehearsed <- rehearse(rehearsing, client, address) }()
	socket, err := openPageSocket(ctx, address, func() ([]byte, error) { return w.signalToNobody(config) })
	defer time.AfterFunc(rehearsalTimeout, stop).Stop()
	response := <-rehearsed
	switch {
	case err == nil:
		w.conn = socket
		return cmp.Or(response, &http.Response{}), nil
	case errors.Is(err, errBlocked) && target.Scheme == "ws" && js.Global().Get("location").Get("protocol").String() == "https:":
		return nil, mixedContentError{}
	case response != nil && response.StatusCode == http.StatusNoContent:
		response = rehearse(rehearsing, client, address) // Someone else may have taken the last place in between.
	}
	if response != nil && response.StatusCode == http.StatusNoContent {
		return nil, errors.New("it answers HTTP, but the WebSocket was refused on the way")
	}
	return response, err
}

// rehearse asks how an upgrade would be answered, and returns nil unless the
// server says. Only roomlink's server does.
func rehearse(ctx context.Context, client *http.Client, address string) *http.Response {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.Replace(address, "ws", "http", 1), nil)
	if err != nil {
		return nil
	}
	request.Header.Set("js.fetch:credentials", "include") // As a WebSocket does.
	response, err := client.Do(request)
	if err != nil {
		return nil
	}
	body := response.Body
	defer func() { _ = body.Close() }()
	refusal, _ := io.ReadAll(io.LimitReader(body, maxRefusalBytes)) // Without it, the status counts.
	response.Body = io.NopCloser(bytes.NewReader(refusal))
	return response
}

// signalToNobody returns a frame that any server answers with target-not-found.
// It stands in for a ping, which a page cannot send.
func (w *WebSocket) signalToNobody(config DialConfig) ([]byte, error) {
	signal, err := wire.SignSignal(config.Key, config.Scope, identity.Generate().ID(), Message{Type: Answer, SDP: "ping"}, w.Now(), wire.NewNonce())
	if err != nil {
		return nil, err
	}
	return wire.EncodeFrame(signal)
}
