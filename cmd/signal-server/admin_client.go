package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/roomlink/roomlink/internal/netguard"
	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/network"
)

// maxRoomListBytes holds over a million members.
const maxRoomListBytes = 256 << 20

func checkHealth(ctx context.Context, admin string, out output) error {
	target, err := adminURL(admin, healthPath)
	if err != nil {
		return err
	}
	if _, err = askAdmin(ctx, target, http.Header{}); err == nil {
		_, err = fmt.Fprintln(out, "ok")
	}
	return err
}

// adminURL takes what --admin-listen does, or the URL in the ready line.
func adminURL(text, path string) (*url.URL, error) {
	host, port, err := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(paste.Word(text), "http://"), "/"))
	if err != nil {
		return nil, usage("name the server's admin address as host:port, with --admin-listen or ADMIN_LISTEN")
	}
	if net.ParseIP(cmp.Or(host, "::")).IsUnspecified() {
		host = "127.0.0.1"
	}
	return &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: path}, nil
}

// askAdmin goes through the guard, which keeps the owner token off public networks.
func askAdmin(ctx context.Context, target *url.URL, header http.Header) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := netguard.New(network.Config{}).HTTPClient(target)
	if err != nil {
		return nil, err
	}
	response, err := client.Do((&http.Request{Method: http.MethodGet, URL: target, Header: header}).WithContext(ctx))
	if errors.Is(err, network.ErrPlaintext) {
		return nil, errors.New("an admin address must be on loopback or a private network")
	} else if err != nil {
		return nil, netguard.WithoutURL(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRoomListBytes))
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %d, %.100q", response.StatusCode, strings.TrimSpace(string(body)))
	}
	return body, err
}
