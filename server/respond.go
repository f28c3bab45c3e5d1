package server

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/front"
)

const bodyTimeout = 10 * time.Second

// storeRetry is the first wait of a client that finds the token store unavailable.
const storeRetry = 2 * time.Second

// preflight sets the headers of a POST endpoint, and reports whether it has
// answered the request.
func preflight(w http.ResponseWriter, r *http.Request, withCookies bool) (answered bool) {
	var origin string
	if withCookies {
		origin = r.Header.Get("Origin")
	}
	answer := front.Preflight(r.Method, origin)
	writeAnswer(w, answer)
	return answer.Status != 0
}

func refuse(w http.ResponseWriter, cause wire.Code) {
	status := http.StatusUnauthorized
	switch cause {
	case wire.CodeTokenSuspended, wire.CodeWrongRoom, wire.CodeOriginRefused, wire.CodeOwnerRequired, wire.CodeBanned, wire.CodeRoomClosed:
		status = http.StatusForbidden
	case wire.CodeUnknownCode:
		status = http.StatusNotFound
	case wire.CodeTooManyFailures:
		status = http.StatusTooManyRequests
	case wire.CodeStoreUnavailable:
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", strconv.Itoa(int(storeRetry/time.Second)))
	default:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, status, wire.EncodeRefusal(cause))
}

// refuseFor answers with the first whole second after wait as Retry-After.
func refuseFor(w http.ResponseWriter, status int, wait time.Duration) {
	writeAnswer(w, front.Later(status, wait))
}

func refuseBusy(w http.ResponseWriter) { refuseFor(w, http.StatusServiceUnavailable, front.BusyRetry) }

// writeAnswer sets only the headers of an answer that has no status.
func writeAnswer(w http.ResponseWriter, answer front.Answer) {
	for name, value := range answer.Header {
		w.Header().Set(name, value)
	}
	if answer.Status != 0 {
		w.WriteHeader(answer.Status)
		_, _ = io.WriteString(w, answer.Body) // Nothing can be done for a client that has gone.
	}
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // Nothing can be done for a client that has gone.
}

func limitReadTime(w http.ResponseWriter) {
	// A ResponseWriter without deadlines leaves this to its http.Server.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
}

// readBody answers the request if it cannot read it.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) (body []byte, ok bool) {
	limitReadTime(w)
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	} else if err != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	return body, err == nil
}
