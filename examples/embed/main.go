// Embed is a web application that serves signaling beside its own pages.
//
//	go run ./examples/embed -listen 127.0.0.1:8080
//	demo-peer host --server 127.0.0.1:8080
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/roomlink/roomlink/server"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving http://%s", listener.Addr())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err = serve(ctx, listener)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// serve runs the application until ctx ends.
func serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "Welcome to my game.")
	})

	handler, err := server.New(server.Config{})
	if err != nil {
		return err
	}
	defer handler.Close()
	handler.Mount(mux)

	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// Shutdown leaves WebSockets open. The handler's Close ends them.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return web.Shutdown(closing)
}
