package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const defaultMessageLimit = 100

// scriptAPI serves /api/. A page on another site may not change anything in it.
func (s *Server) scriptAPI() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/stats", s.handleStats)
	routes.HandleFunc("GET /api/messages", s.handleListMessages)
	routes.HandleFunc("GET /api/notes", s.handleListNotes)
	routes.HandleFunc("GET /api/calls", s.handleListCalls)
	routes.HandleFunc("GET /api/slack", s.handleListSlackPosts)
	routes.HandleFunc("GET /api/events", s.handleListEvents)
	routes.HandleFunc("GET /api/faults", s.handleListFaults)
	routes.HandleFunc("POST /api/faults", s.handleAddFault)
	routes.HandleFunc("DELETE /api/faults", s.handleClearFaults)
	routes.HandleFunc("PUT /api/templates/{name}", s.handlePutTemplate)
	for list := range s.lists {
		routes.HandleFunc("POST /api/suppressions/"+string(list), s.handleSuppress(list))
	}
	return http.NewCrossOriginProtection().Handler(routes)
}

func (s *Server) handleStats(w http.ResponseWriter, _ *http.Request) {
	jsonResponse(http.StatusOK, s.Stats()).write(w)
}

func (s *Server) handleListMessages(w http.ResponseWriter, r *http.Request) {
	limit, err := positiveParameter(r, "limit", defaultMessageLimit)
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	numbers, _ := s.mailbox.newest(addressParameter(r), 0, limit)
	messages := make([]Message, len(numbers))
	for i, number := range numbers {
		messages[i] = s.mailbox.message(number)
	}
	writeList(w, messages)
}

func (s *Server) handleListCalls(w http.ResponseWriter, _ *http.Request) {
	type summary struct {
		Time      time.Time `json:"time"`
		Size      int       `json:"size"`
		Accepted  bool      `json:"accepted"`
		Status    int       `json:"status"`
		MessageID string    `json:"message_id"`
	}
	calls := s.Calls()
	summaries := make([]summary, len(calls))
	for i, call := range calls {
		summaries[i] = summary{call.At, len(call.To), call.Accepted, call.Status, call.MessageID}
	}
	writeList(w, summaries)
}

func (s *Server) handleListSlackPosts(w http.ResponseWriter, _ *http.Request) {
	writeList(w, s.SlackPosts())
}

func (s *Server) handleListEvents(w http.ResponseWriter, _ *http.Request) {
	type post struct {
		Header http.Header `json:"header"`
		Body   string      `json:"body"`
	}
	events := s.Events()
	posts := make([]post, len(events))
	for i, event := range events {
		posts[i] = post{event.Header, string(event.Body)}
	}
	writeList(w, posts)
}

func (s *Server) handlePutTemplate(w http.ResponseWriter, r *http.Request) {
	var stored Template
	if err := readStrictJSON(w, r, &stored); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	s.AddTemplate(r.PathValue("name"), stored)
	w.WriteHeader(http.StatusNoContent)
}

// writeList writes [] rather than null, which jq cannot iterate over.
func writeList[T any](w http.ResponseWriter, list []T) {
	if list == nil {
		list = []T{}
	}
	jsonResponse(http.StatusOK, list).write(w)
}

// readStrictJSON refuses unknown fields, so that a typo cannot pass for an order.
func readStrictJSON(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func positiveParameter(r *http.Request, name string, fallback int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	// The bound keeps a page number times a page's size from overflowing.
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 1 {
		return 0, fmt.Errorf("%s must be a positive number", name)
	}
	return int(number), nil
}

func addressParameter(r *http.Request) string {
	return strings.TrimSpace(r.URL.Query().Get("to"))
}
