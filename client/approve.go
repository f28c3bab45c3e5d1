package client

import (
	"context"
	"time"

	"github.com/roomlink/roomlink/internal/link"
	"github.com/roomlink/roomlink/internal/membership"
)

// approvalTimeout is how long the game may think about a joiner, or a guest's wish.
const approvalTimeout = 30 * time.Second

// excuseAfter is when a joiner is told that the game is still thinking.
const excuseAfter = time.Second

// approve asks the game about p, holding its description, and goes on if it agrees.
func (k *core) approve(p *peer, s origin, description link.Description, proceed func(link.Description)) {
	member := &p.member
	member.Instance, member.Metadata = p.instance, greetingIn(description).Metadata
	member.Plain = description.Hello == nil
	member.Browser = !member.Plain && !description.Hello.Steers
	ask := k.client.config.Approve
	if ask == nil {
		proceed(description)
		return
	}
	p.held, p.deadline = &description, k.now.Add(approvalTimeout+time.Second)
	p.excuseAt = k.now.Add(excuseAfter)
	joiner := publicMember(*member)
	k.consult(p, func(ctx context.Context) bool { return ask(ctx, k.room.ID(), joiner) }, func(approved bool) {
		held := p.held
		switch p.held = nil; {
		case k.peers[p.id] != p:
		case approved:
			proceed(*held)
		default:
			k.refuse(s, p.instance, membership.Declined)
			k.lose(p, Closed, nil)
		}
	})
}

// consult puts a question about p to the game, and has the answer taken on the
// room's goroutine. It is no if time runs out, or p goes, first.
func (k *core) consult(p *peer, question func(context.Context) bool, take func(yes bool)) {
	if p.present == nil {
		p.present, p.gone = context.WithCancel(k.room.life)
	}
	ctx, cancel := context.WithTimeout(p.present, approvalTimeout)
	answer := make(chan bool, 1)
	k.workers.Go(func() { answer <- question(ctx) && ctx.Err() == nil })
	k.workers.Go(func() {
		defer cancel()
		yes := false
		select {
		case yes = <-answer:
		case <-ctx.Done():
		}
		k.post(func() { take(yes) })
	})
}
