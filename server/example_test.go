package server_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/roomlink/roomlink/server"
)

// An application serves signaling beside its own pages.
func Example() {
	handler, err := server.New(server.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer handler.Close()

	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "Welcome to my game.") })
	handler.Mount(mux)

	for _, path := range []string{"/", "/ws"} {
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Println(path, http.StatusText(response.Code))
	}
	// Output:
	// / OK
	// /ws Upgrade Required
}
