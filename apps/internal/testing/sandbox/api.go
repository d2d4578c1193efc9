package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// scriptAPI serves /api/. A page on another site may not change anything in it.
func (s *Server) scriptAPI() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /api/stats", show(s.Stats))
	routes.Handle("GET /api/messages", showNewest(s.newestMessages))
	routes.Handle("GET /api/notes", showNewest(s.newestNotes))
	routes.Handle("GET /api/calls", show(s.callSummaries))
	routes.Handle("GET /api/slack", show(s.SlackPosts))
	routes.Handle("GET /api/events", show(s.eventsAsText))
	routes.Handle("GET /api/faults", show(s.currentFaults))
	routes.Handle("POST /api/faults", handler(s.handleAddFault))
	routes.Handle("DELETE /api/faults", handler(s.handleClearFaults))
	routes.Handle("PUT /api/templates/{name}", store(func(r *http.Request, t Template) { s.AddTemplate(r.PathValue("name"), t) }))
	for list := range s.lists {
		routes.Handle("POST /api/suppressions/"+string(list), store(func(_ *http.Request, entries []Suppression) { s.Suppress(list, entries...) }))
	}
	return http.NewCrossOriginProtection().Handler(routes)
}

// show serves what read returns. An empty list is [] rather than null, which jq cannot iterate over.
func show[T any](read func() T) handler {
	return func(http.ResponseWriter, *http.Request) response {
		body := encodeJSON(read())
		if body == "null" {
			body = "[]"
		}
		return response{http.StatusOK, body}
	}
}

// showNewest serves a list that the parameters to and limit narrow.
func showNewest[T any](list func(to string, limit int) []T) handler {
	return func(w http.ResponseWriter, r *http.Request) response {
		limit, err := positiveParameter(r, "limit", 100)
		if err != nil {
			return badRequest(err)
		}
		return show(func() []T { return list(addressParameter(r), limit) })(w, r)
	}
}

// store passes a request's JSON to keep.
func store[T any](keep func(*http.Request, T)) handler {
	return func(w http.ResponseWriter, r *http.Request) response {
		var value T
		if err := readStrictJSON(w, r, &value); err != nil {
			return badRequest(err)
		}
		keep(r, value)
		return response{status: http.StatusNoContent}
	}
}

func (s *Server) newestMessages(to string, limit int) []Message {
	return render(newest(s.mailbox.to(to), 0, limit))
}

// newest returns a page of a list that is oldest first, in reverse.
func newest[T any](items []T, skip, limit int) []T {
	end := max(len(items)-skip, 0)
	page := slices.Clone(items[max(end-limit, 0):end])
	slices.Reverse(page)
	return page
}

type callSummary struct {
	Time      time.Time `json:"time"`
	Size      int       `json:"size"`
	Accepted  bool      `json:"accepted"`
	Status    int       `json:"status"`
	MessageID string    `json:"message_id"`
}

func (s *Server) callSummaries() (summaries []callSummary) {
	for _, call := range s.Calls() {
		summaries = append(summaries, callSummary{call.At, len(call.To), call.Accepted, call.Status, call.MessageID})
	}
	return summaries
}

type eventText struct {
	Header http.Header `json:"header"`
	Body   string      `json:"body"`
}

func (s *Server) eventsAsText() (posts []eventText) {
	for _, event := range s.Events() {
		posts = append(posts, eventText{event.Header, string(event.Body)})
	}
	return posts
}

// readStrictJSON refuses unknown fields, so that a typo is noticed.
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
