package turnconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pion/stun/v4"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 800 * time.Millisecond
	// maxChallenges allows for the first nonce, a stale one, and renewed credentials.
	maxChallenges = 3
)

// auth signs requests, once the server has given a realm and a nonce.
type auth struct {
	Credentials
	realm stun.Realm
	nonce stun.Nonce
}

func (a auth) key() stun.MessageIntegrity {
	return stun.NewLongTermIntegrity(a.Username, a.realm.String(), a.Password)
}

func (a auth) build(method stun.Method, attributes ...stun.Setter) (*stun.Message, error) {
	setters := append([]stun.Setter{stun.TransactionID, stun.NewType(method, stun.ClassRequest)}, attributes...)
	if a.nonce != nil {
		setters = append(setters, stun.NewUsername(a.Username), a.realm, a.nonce, a.key())
	}
	return stun.Build(append(setters, stun.Fingerprint)...)
}

// request is a request that has been sent once.
type request struct {
	method     stun.Method
	attributes []stun.Setter
	auth       auth
	message    *stun.Message
	replies    chan *stun.Message
}

func (c *Conn) ask(ctx context.Context, method stun.Method, attributes ...stun.Setter) (*stun.Message, error) {
	c.mu.Lock()
	r, err := c.begin(method, attributes...)
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return c.finish(ctx, r)
}

// begin sends a request, which must then be given to finish. The caller holds c.mu.
func (c *Conn) begin(method stun.Method, attributes ...stun.Setter) (*request, error) {
	message, err := c.auth.build(method, attributes...)
	if err != nil {
		return nil, err
	}
	r := &request{method, attributes, c.auth, message, make(chan *stun.Message, 1)}
	c.pending[message.TransactionID] = r.replies
	c.config.Transport.write(message.Raw)
	return r, nil
}

// finish returns the server's success, after meeting its challenges.
func (c *Conn) finish(ctx context.Context, r *request) (*stun.Message, error) {
	for challenges := 0; ; challenges++ {
		reply, err := c.await(ctx, r)
		if err != nil || reply.Type.Class == stun.ClassSuccessResponse {
			return reply, err
		}
		var refusal stun.ErrorCodeAttribute
		_ = refusal.GetFrom(reply) // Without one, the code is zero.
		next, ok := r.auth.after(refusal.Code, reply, c.config.Credentials())
		if !ok || challenges == maxChallenges {
			return nil, refusalError(refusal.Code)
		}
		c.mu.Lock()
		c.auth = next
		r, err = c.begin(r.method, r.attributes...)
		c.mu.Unlock()
		if err != nil {
			return nil, err
		}
	}
}

// after returns what to try after a refusal, if there is anything.
func (a auth) after(code stun.ErrorCode, reply *stun.Message, latest Credentials) (next auth, ok bool) {
	next = a
	if next.nonce.GetFrom(reply) != nil || next.realm.GetFrom(reply) != nil {
		return a, false
	}
	if code == stun.CodeUnauthorized && a.nonce != nil {
		next.Credentials = latest
		return next, latest != a.Credentials
	}
	return next, code == stun.CodeUnauthorized || code == stun.CodeStaleNonce
}

// await repeats r until it is answered. A refusal need not be signed, since the
// server may not know the key.
func (c *Conn) await(ctx context.Context, r *request) (*stun.Message, error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pending, r.message.TransactionID)
	}()
	wait := max(firstRetry, c.rtt*3/2)
	retry := time.NewTimer(wait)
	defer retry.Stop()
	for {
		select {
		case reply := <-r.replies:
			signed := r.auth.nonce == nil || r.auth.key().Check(reply) == nil
			if class := reply.Type.Class; class == stun.ClassErrorResponse || class == stun.ClassSuccessResponse && signed {
				return reply, nil
			}
		case <-retry.C:
			if c.config.Transport.lossy() {
				c.config.Transport.write(r.message.Raw)
				wait = min(wait*3/2, maxRetry)
				retry.Reset(wait)
			}
		case <-ctx.Done():
			return nil, fmt.Errorf("no answer (%w)", ctx.Err())
		case <-c.life.Done():
			return nil, context.Cause(c.life)
		}
	}
}

// refusalError leaves out the server's own words, which could be anything.
func refusalError(code stun.ErrorCode) error {
	switch code {
	case stun.CodeUnauthorized:
		return errors.New("server refused the credentials (401)")
	case stun.CodeAllocQuotaReached:
		return errors.New("server's quota for this player or address is used up, or it is shutting down (486)")
	case stun.CodeInsufficientCapacity:
		return errors.New("server has no relay port to give (508)")
	default:
		return fmt.Errorf("server refused with code %d", code)
	}
}
