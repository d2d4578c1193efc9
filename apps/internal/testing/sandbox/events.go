package sandbox

import "net/http"

// An Event is a post to /events, kept byte for byte so that its signature can
// be checked.
type Event struct {
	Header http.Header
	Body   []byte
}

// Events returns the accepted webhook posts, oldest first.
func (s *Server) Events() []Event { return s.events.all() }

func (s *Server) handleEvent(w http.ResponseWriter, r *http.Request) response {
	body, err := readBody(w, r)
	if err != nil {
		return badRequest(err)
	}
	event := Event{Header: r.Header.Clone(), Body: body}
	answer := s.orFault(s.eventHook.ask(event), targetEvents, nil)
	if answer.takesEffect() {
		s.events.add(event)
	}
	return answer.give(w, r, reply{normal: response{http.StatusOK, "ok"}, failure: mailgunError})
}
