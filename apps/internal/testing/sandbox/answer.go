package sandbox

import (
	"cmp"
	"net/http"
	"sync/atomic"
	"time"
)

// An Answer says how to treat one request. The zero Answer is the normal
// behaviour. Any field but Header makes it a failure, in which the request has
// no effect unless Accept is set.
type Answer struct {
	// Accept queues and logs the mail, or records the post, whatever the
	// client is told.
	Accept bool
	// Status replaces the normal status.
	Status int
	// Body replaces the body. The default is one that suits Status.
	Body string
	// Header is added to the response.
	Header http.Header
	// HangUp closes the connection without an answer.
	HangUp bool
	// Stall gives no answer until the client gives up.
	Stall bool
	// Unreachable fails the dial, and overrides all the other fields. Only
	// [Server.Client] can do that: over a real socket it is a 503.
	Unreachable bool
}

// A hook holds a test's function that decides requests. Without one, the answer is normal.
type hook[T any] struct {
	decide atomic.Pointer[func(T) Answer]
}

func (h *hook[T]) ask(request T) Answer {
	if decide := h.decide.Load(); decide != nil && *decide != nil {
		return (*decide)(request)
	}
	return Answer{}
}

// OnSend sets the hook that decides each well-formed send; nil removes it.
// Hooks run without the server's lock, so they may block or call the server,
// and they run concurrently when requests do.
func (s *Server) OnSend(hook func(Call) Answer) { s.sendHook.decide.Store(&hook) }

// OnLogs is like [Server.OnSend], for log queries.
func (s *Server) OnLogs(hook func() Answer) { s.logsHook.Store(&hook) }

// OnSlack is like [Server.OnSend], for Slack posts.
func (s *Server) OnSlack(hook func(text string) Answer) { s.slackHook.decide.Store(&hook) }

// OnEvent is like [Server.OnSend], for webhook posts.
func (s *Server) OnEvent(hook func(Event) Answer) { s.eventHook.decide.Store(&hook) }

// OnNote is like [Server.OnSend], for each push, SMS and message of the webhook
// channel. In a batch, the first answer that is not normal decides for all.
func (s *Server) OnNote(hook func(Note) Answer) { s.noteHook.decide.Store(&hook) }

func (a Answer) isNormal() bool {
	return a.Status == 0 && a.Body == "" && !a.HangUp && !a.Stall && !a.Unreachable
}

func (a Answer) takesEffect() bool {
	return a.isNormal() || a.Accept && !a.Unreachable
}

// statusOn is the status that the client of w will see, or 0 for none.
func (a Answer) statusOn(w http.ResponseWriter) int {
	_, inProcess := w.(*exchange)
	switch {
	case a.Unreachable && !inProcess:
		return http.StatusServiceUnavailable
	case a.Unreachable, a.HangUp, a.Stall:
		return 0
	default:
		return cmp.Or(a.Status, http.StatusOK)
	}
}

// A reply is what a route would say if left alone, and how it words a failure.
type reply struct {
	normal  response
	failure func(status int, message string) response
	delay   time.Duration
}

// give waits, stalls or hangs up as the answer says, and returns the response to write.
func (a Answer) give(w http.ResponseWriter, r *http.Request, reply reply) response {
	if x, inProcess := w.(*exchange); inProcess {
		if a.Unreachable {
			x.unreachable = true
			return response{}
		}
		close(x.connected)
	}
	if reply.delay > 0 {
		pause(r.Context(), reply.delay)
	}
	status := a.statusOn(w)
	if status == 0 {
		if a.Stall {
			<-r.Context().Done()
		}
		return hangUp(w)
	}
	for name, values := range a.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	switch {
	case a.Body != "":
		return response{status, a.Body}
	case status == http.StatusOK && a.takesEffect():
		return reply.normal
	default:
		return reply.failure(status, cmp.Or(http.StatusText(status), "Try again later"))
	}
}

func hangUp(w http.ResponseWriter) response {
	if x, inProcess := w.(*exchange); inProcess {
		x.hungUp = true
		return response{}
	}
	panic(http.ErrAbortHandler) // net/http's way to drop a connection quietly
}
