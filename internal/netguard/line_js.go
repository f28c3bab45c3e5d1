package netguard

import (
	"context"
	"net/http"
	"net/url"
)

// Line carries requests to one origin. The browser manages its connections.
type Line struct{ client *http.Client }

// Line returns a line to an http or https origin.
func (g Guard) Line(origin *url.URL) (*Line, error) {
	client, err := g.HTTPClient(origin)
	return &Line{client}, err
}

// Client returns a client for the line's origin, which follows no redirect.
func (l *Line) Client() *http.Client { return l.client }

// Open does nothing, since a page cannot connect ahead of a request.
func (*Line) Open(context.Context) error { return nil }

// Close does nothing.
func (*Line) Close() {}
