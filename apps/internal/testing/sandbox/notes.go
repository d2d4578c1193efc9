package sandbox

import (
	"net/http"
	"slices"
	"time"
)

// A Note is a push to one device, an SMS, or one message of the webhook channel.
type Note struct {
	// Channel is push, sms or webhook, and Service is apns, fcm, twilio or webhook.
	Channel string `json:"channel"`
	Service string `json:"service"`
	// To is a token, a phone number or a user ID.
	To    string            `json:"to"`
	Title string            `json:"title,omitempty"`
	Body  string            `json:"body"`
	Data  map[string]string `json:"data,omitempty"`
	At    time.Time         `json:"time"`
	// ID is a push's collapse ID, or the message_id of the webhook channel.
	ID string `json:"id,omitempty"`
	// From and Callback are an SMS's sender, and where its status is to be posted.
	From     string `json:"from,omitempty"`
	Callback string `json:"callback,omitempty"`
}

// Notes returns those that were accepted, oldest first.
func (s *Server) Notes() []Note {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.notes)
}

// take answers a well-formed request. refusal is the service's own answer to these notes, if it has one.
func (s *Server) take(w http.ResponseWriter, r *http.Request, notes []Note, refusal Answer, reply reply) {
	var answer Answer
	hook, arrived, recipients := s.currentHooks().note, s.arrival(w), make([]string, len(notes))
	for i := range notes {
		notes[i].At, recipients[i] = arrived, notes[i].To
		if hook != nil && answer.isNormal() {
			answer = hook(notes[i])
		}
	}
	if answer = s.orFault(answer, notes[0].Channel, recipients); answer.isNormal() && !refusal.isNormal() {
		answer = refusal
	}
	if answer.takesEffect() {
		s.mu.Lock()
		s.notes = append(s.notes, notes...)
		s.mu.Unlock()
	}
	reply.delay = s.options.Latency
	answer.give(w, r, reply)
}

func (r response) asAnswer() Answer { return Answer{Status: r.status, Body: r.body} }

// newestNotes is for one recipient, or for all if to is empty.
func (s *Server) newestNotes(to string, limit int) (notes []Note) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, note := range slices.Backward(s.notes) {
		if len(notes) == limit {
			break
		} else if to == "" || note.To == to {
			notes = append(notes, note)
		}
	}
	return notes
}

func (s *Server) handleListNotes(w http.ResponseWriter, r *http.Request) {
	limit, err := positiveParameter(r, "limit", defaultMessageLimit)
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	writeList(w, s.newestNotes(addressParameter(r), limit))
}
