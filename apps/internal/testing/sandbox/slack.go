package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"
	"unicode/utf8"
)

const maxSlackText = 40_000

// SlackPosts returns the text of each accepted post, with its escapes intact.
func (s *Server) SlackPosts() []string { return s.slackPosts.All() }

func (s *Server) handleSlack(w http.ResponseWriter, r *http.Request) response {
	var payload struct {
		Text   string
		Blocks json.RawMessage
	}
	body, err := readBody(w, r)
	switch {
	case err != nil || json.Unmarshal(body, &payload) != nil:
		return response{http.StatusBadRequest, "invalid_payload"}
	case payload.Blocks != nil: // Drumbeat posts only text, and the sandbox could not show them
		return response{http.StatusBadRequest, "invalid_blocks"}
	case payload.Text == "":
		return response{http.StatusBadRequest, "no_text"}
	}
	text := payload.Text
	if utf8.RuneCountInString(text) > maxSlackText {
		text = string([]rune(text)[:maxSlackText])
	}

	answer := s.orFault(s.slackHook.ask(text), targetSlack, nil)
	if answer.takesEffect() {
		if posted := s.postToSlack(text, answer.Accept); !posted {
			answer = Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}}
		}
	}
	return answer.give(w, r, reply{normal: response{http.StatusOK, "ok"}, failure: slackError})
}

// postToSlack records a post, and reports false if the rate limit forbids it.
func (s *Server) postToSlack(text string, ignoreLimit bool) bool {
	now := s.options.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options.SlackRateLimit && !ignoreLimit && now.Before(s.nextSlackPost) {
		return false
	}
	s.nextSlackPost = now.Add(time.Second)
	s.slackPosts.Add(text)
	return true
}

var slackErrorCodes = map[int]string{
	http.StatusBadRequest:      "invalid_payload",
	http.StatusForbidden:       "action_prohibited",
	http.StatusNotFound:        "channel_not_found",
	http.StatusGone:            "channel_is_archived",
	http.StatusTooManyRequests: "rate_limited",
}

func slackError(status int, message string) response {
	return response{status, cmp.Or(slackErrorCodes[status], message)}
}
