package desk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/roomlink/roomlink/client"
)

// A question has a number that is never reused, so that a late answer cannot
// admit the wrong player.
type question struct {
	number int
	prompt string
	answer chan bool
}

// questionLine is a question, or its answer, under --json.
type questionLine struct {
	Event    string        `json:"event"`
	Question int           `json:"question"`
	Peer     client.PeerID `json:"peer"`
	// Capability is empty for a joiner.
	Capability client.Capability `json:"capability,omitzero"`
	Allowed    *bool             `json:"allowed,omitzero"`
}

// Approve is for client.Config.
func (d *Desk) Approve(ctx context.Context, _ string, joiner client.Member) bool {
	return d.ask(ctx, questionLine{Peer: joiner.ID}, "join")
}

// Ask is for client.Config.
func (d *Desk) Ask(ctx context.Context, _ string, guest client.Member, capability client.Capability) bool {
	if capability == client.Play {
		return d.ask(ctx, questionLine{Peer: guest.ID, Capability: "chat"}, "chat")
	}
	return d.ask(ctx, questionLine{Peer: guest.ID, Capability: capability}, fmt.Sprintf("use %q", capability))
}

func (d *Desk) ask(ctx context.Context, line questionLine, wish string) (yes bool) {
	select {
	case <-d.opened:
	case <-ctx.Done():
		return false
	}
	q := d.add(line.Peer.Short() + " asks to " + wish)
	line.Event, line.Question = "question", q.number
	d.config.Print(line, "? "+q.prompt)
	verdict, why := "may not", ""
	select {
	case yes = <-q.answer:
	case <-ctx.Done():
		d.take(strconv.Itoa(q.number))
		why = fmt.Sprintf(": question %d ended without an answer", q.number)
	}
	if yes {
		verdict = "may"
	}
	line.Event, line.Allowed = "answer", &yes
	d.config.Print(line, fmt.Sprintf("* %s %s %s%s", line.Peer.Short(), verdict, wish, why))
	return yes
}

func (d *Desk) add(text string) question {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.asked++
	q := question{d.asked, fmt.Sprintf("%s: /yes %d or /no %[2]d", text, d.asked), make(chan bool, 1)}
	d.questions = append(d.questions, q)
	return q
}

// take removes a waiting question.
func (d *Desk) take(number string) (q question, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.questions, func(q question) bool { return strconv.Itoa(q.number) == number })
	if i >= 0 {
		q = d.questions[i]
		d.questions = slices.Delete(d.questions, i, i+1)
	}
	return q, i >= 0
}

func (d *Desk) answer(number string, yes bool) error {
	q, found := d.take(number)
	if !found {
		return errors.New("give the number of a question that is still waiting")
	}
	q.answer <- yes
	return nil
}

// Prompts returns the questions that are waiting. They may quote a stranger.
func (d *Desk) Prompts() (prompts []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range d.questions {
		prompts = append(prompts, q.prompt)
	}
	return prompts
}
