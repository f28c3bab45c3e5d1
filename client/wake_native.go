//go:build !js

package client

// wakeWithPage does nothing: a native game calls Wake itself.
func (*Client) wakeWithPage() {}
