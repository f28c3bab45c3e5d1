package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roomlink/roomlink/internal/paste"
	"github.com/roomlink/roomlink/server"
)

const (
	shardInterval = 2 * time.Second
	shardTimeout  = 5 * time.Second
	shardChecks   = 16 // at once
	// shardHeader is the proxy's word that it has routed a request by this shard.
	shardHeader = "Roomlink-Shard"
)

func (e *environment) shardCheck(flag string) *url.URL {
	text := paste.Trim(flag)
	if text == "" {
		return nil
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" || parsed.User != nil {
		e.fail(errors.New("--shard-check: want the proxy's URL without a password, such as http://127.0.0.1:8079"))
		return nil
	}
	return parsed
}

// shardOf returns the first two digits of a room's or a match's id.
func shardOf(scope server.Scope) string {
	_, id, _ := strings.Cut(string(scope), ":")
	return id[:2]
}

// followProxy dismisses the rooms that the proxy now sends elsewhere, as when
// the backend that this one stood in for is back. A proxy routes only new
// connections, so those rooms would otherwise stay where no newcomer finds them.
func (p *process) followProxy(ctx context.Context) {
	transport := &http.Transport{MaxIdleConnsPerHost: shardChecks}
	defer transport.CloseIdleConnections()
	failing := false
	every(ctx, shardInterval, func() {
		moved, err := p.movedShards(ctx, transport)
		if err != nil && !failing && ctx.Err() == nil {
			p.server.Logger.Warn("--shard-check gets no usable answer", "error", err)
		}
		if failing = err != nil; len(moved) > 0 {
			p.server.Logger.Info("sending rooms to another backend", "shards", len(moved))
			p.handler.Dismiss(ctx, shardInterval, func(scope server.Scope) bool { return moved[shardOf(scope)] })
		}
	})
}

// movedShards leaves out the shards about which it cannot learn.
func (p *process) movedShards(ctx context.Context, transport http.RoundTripper) (map[string]bool, error) {
	var (
		checks       errgroup.Group
		mu           sync.Mutex
		asked, moved = map[string]bool{}, map[string]bool{}
	)
	checks.SetLimit(shardChecks)
	for _, room := range p.handler.Rooms() {
		if shard := shardOf(room.Scope); !asked[shard] {
			asked[shard] = true
			checks.Go(func() error {
				instance, err := p.instanceFor(ctx, transport, shard)
				if err == nil && instance != p.instance {
					mu.Lock()
					defer mu.Unlock()
					moved[shard] = true
				}
				return err
			})
		}
	}
	return moved, checks.Wait()
}

// instanceFor asks the proxy for the health of whichever process it gives shard to.
func (p *process) instanceFor(ctx context.Context, transport http.RoundTripper, shard string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, shardTimeout)
	defer cancel()
	target := url.URL{Scheme: p.shardCheck.Scheme, Host: p.shardCheck.Host, Path: healthPath, RawQuery: "shard=" + shard}
	response, err := transport.RoundTrip((&http.Request{URL: &target, Header: http.Header{}, Method: http.MethodHead}).WithContext(ctx))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	instance := response.Header.Get(instanceHeader)
	if instance == "" || response.Header.Get(shardHeader) != shard {
		return "", fmt.Errorf("status %d, without a backend's %s and the proxy's %s", response.StatusCode, instanceHeader, shardHeader)
	}
	return instance, nil
}
