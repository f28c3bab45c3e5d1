package client

import "syscall/js"

// wakeWithPage calls Wake whenever the page is shown, hidden or back online,
// until the client is closed.
func (c *Client) wakeWithPage() {
	due := make(chan struct{}, 1)
	handler := js.FuncOf(func(js.Value, []js.Value) any {
		if len(due) == 0 {
			due <- struct{}{}
		}
		return nil
	})
	listeners := func(method string) {
		js.Global().Call(method, "online", handler)
		js.Global().Get("document").Call(method, "visibilitychange", handler)
	}
	listeners("addEventListener")
	c.workers.Go(func() {
		defer handler.Release()
		defer listeners("removeEventListener")
		for {
			select {
			case <-due:
				c.Wake()
			case <-c.life.Done():
				return
			}
		}
	})
}
