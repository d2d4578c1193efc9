package simulation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/drumbeat-mail/drumbeat/apps/internal/platform/queue"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

type parcel struct {
	to      *queue.Memory
	message queue.Message
}

// courier is a queue's unreliable front door.
type courier struct {
	*process
	to *queue.Memory
}

func (c courier) Publish(_ context.Context, messages []queue.Message) error {
	for _, message := range messages {
		if !c.step("a publish", 20) {
			return errCrashed
		}
		p := parcel{c.to, message}
		c.seen = append(c.seen, p)
		switch {
		case c.oneIn(12):
			c.tell("lost", "%s", message.Body)
		case c.oneIn(11):
			c.tell("delayed", "%s", message.Body)
			c.delayed = append(c.delayed, p)
		case c.oneIn(6):
			c.tell("repeated", "%s", message.Body)
			c.deliver(p)
			c.deliverAnew(p)
		default:
			c.deliver(p)
		}
		if c.oneIn(30) {
			return errors.New("the queue did not answer")
		}
	}
	return nil
}

func (w *world) deliver(p parcel) {
	if err := p.to.Publish(w.ctx, []queue.Message{p.message}); err != nil {
		w.failf("publish: %v", err)
	}
}

// deliverAnew gets past the queue's deduplication and its groups, which the ledger must not rely on.
func (w *world) deliverAnew(p parcel) {
	p.message.DeduplicationID = fmt.Sprint("again-", w.rand.Uint64())
	p.message.Group = p.message.DeduplicationID
	w.deliver(p)
}

func saying(status int, message string) sandbox.Answer {
	return sandbox.Answer{Status: status, Body: fmt.Sprintf(`{"message": %q}`, message)}
}

// answerSend draws from every row of the table of answers.
func (w *world) answerSend(call sandbox.Call) (answer sandbox.Answer) {
	refused := slices.ContainsFunc(call.To, func(address string) bool { return w.refused[address] })
	taken := !refused && w.rand.IntN(2) == 0
	kind := "accepted"
	if w.oneIn(2) {
		kind = pick(w.rand, "no connection", "503", "500", "500", "hang-up", "hang-up", "502", "504", "strange 200",
			"429", "420", "413", "probation", "account fault", "campaign fault")
	} else if refused {
		kind = "address refused"
	}
	switch kind {
	case "no connection":
		answer.Unreachable = true
	case "503":
		answer.Status = 503
	case "500":
		answer = sandbox.Answer{Status: 500, Accept: taken}
	case "502":
		answer = sandbox.Answer{Status: 502, Accept: taken}
	case "504":
		answer = sandbox.Answer{Status: 504, Accept: taken}
	case "hang-up":
		answer = sandbox.Answer{HangUp: true, Accept: taken}
	case "strange 200":
		answer = sandbox.Answer{Status: 200, Body: "<html>Welcome to the proxy</html>", Accept: taken}
	case "429":
		answer = sandbox.Answer{Status: 429, Header: http.Header{"Retry-After": {pick(w.rand, "2", "30", "120")}}}
	case "420":
		answer = saying(420, "Domain is not allowed to send: recipient limit exceeded")
	case "413":
		answer.Status = 413
	case "probation":
		answer = saying(400, "Only 2 recipients per request is allowed on probation")
	case "account fault":
		answer.Status = pick(w.rand, 401, 403, 404)
	case "campaign fault":
		answer = saying(400, "from parameter is not a valid address. please check documentation")
	case "address refused":
		answer = saying(400, "to parameter is not a valid address. please check documentation")
	}
	w.tell(kind, "%s to %v, taken=%v", call.Subject, call.To, kind == "accepted" || answer.Accept)
	return answer
}

func (w *world) answerLogs() sandbox.Answer {
	if !w.flakyLog || !w.oneIn(3) {
		return sandbox.Answer{}
	}
	w.tell("log fails", "")
	return pick(w.rand, sandbox.Answer{Status: 500}, sandbox.Answer{Status: 401}, sandbox.Answer{HangUp: true})
}

func (w *world) answerNotice() sandbox.Answer {
	if w.oneIn(4) {
		return sandbox.Answer{Status: 503}
	}
	return sandbox.Answer{}
}
