//go:build !js

package main

import (
	"bytes"
	"compress/gzip"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/roomlink/roomlink/server"
)

//go:embed index.html
var page []byte

// serve builds this program for the browser, and serves it beside a signaling server.
func serve(ctx context.Context, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return errors.New("give the address that players will use, as in 192.168.1.5:8080")
	}
	dir, err := os.MkdirTemp("", "game")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	self, _ := debug.ReadBuildInfo()
	build := exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(dir, "game.wasm"), self.Path)
	build.Env, build.Stderr = append(os.Environ(), "GOOS=js", "GOARCH=wasm"), os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building for the browser, which needs Go and this module's folder: %w", err)
	}
	wasm, err := os.ReadFile(filepath.Join(dir, "game.wasm"))
	if err != nil {
		return err
	}
	goroot, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return err
	}

	signaling, err := server.New(server.Config{})
	if err != nil {
		return err
	}
	defer signaling.Close()
	mux := http.NewServeMux()
	mux.Handle("/", signaling)
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) })
	mux.Handle("/game.wasm", compressed(wasm))
	mux.Handle("/wasm_exec.js", http.FileServer(http.Dir(filepath.Join(strings.TrimSpace(string(goroot)), "lib", "wasm"))))

	fmt.Printf("http://%s/\n", listener.Addr())
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = web.Close() })
	if err := web.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// compressed serves a WebAssembly binary as gzip, which every browser takes.
func compressed(wasm []byte) http.HandlerFunc {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(wasm) // Writing to memory cannot fail.
	_ = packer.Close()
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/wasm")
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed.Bytes())
	}
}
