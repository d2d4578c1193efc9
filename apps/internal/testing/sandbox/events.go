package sandbox

import (
	"net/http"
	"slices"
)

// An Event is a post to /events, kept byte for byte so that its signature can
// be checked.
type Event struct {
	Header http.Header
	Body   []byte
}

// Events returns the accepted webhook posts, oldest first.
func (s *Server) Events() []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

func (s *Server) handleEvent(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(w, r)
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	event := Event{Header: r.Header.Clone(), Body: body}

	var answer Answer
	if hook := s.currentHooks().event; hook != nil {
		answer = hook(event)
	}
	answer = s.orFault(answer, targetEvents, nil)
	if answer.takesEffect() {
		s.mu.Lock()
		s.events = append(s.events, event)
		s.mu.Unlock()
	}
	answer.give(w, r, reply{normal: response{http.StatusOK, "ok"}, failure: mailgunError})
}
