package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/roomlink/roomlink/server"
)

func Example() {
	run := func(mux *http.ServeMux) error {
		handler, err := server.New(server.Config{})
		if err != nil {
			return err
		}
		defer handler.Close()
		mux.Handle("/ws", handler)
		mux.Handle("/turn-token", handler)
		mux.Handle("/api/redeem-code", handler)

		response := httptest.NewRecorder()
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/ws", nil))
		fmt.Println(http.StatusText(response.Code))
		return nil
	}
	if err := run(http.NewServeMux()); err != nil {
		fmt.Println(err)
	}
	// Output: Upgrade Required
}
