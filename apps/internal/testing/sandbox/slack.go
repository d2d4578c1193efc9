package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"
	"unicode/utf8"
)

const (
	maxSlackText    = 40_000
	maxSlackBlocks  = 50
	maxSlackSection = 3000
)

type slackPayload struct {
	Text   string
	Blocks []struct {
		Type string
		Text struct{ Text string }
	}
}

// SlackPosts returns the text of each accepted post, with its escapes intact.
func (s *Server) SlackPosts() []string { return s.slackPosts.all() }

func (s *Server) handleSlack(w http.ResponseWriter, r *http.Request) response {
	var payload slackPayload
	body, err := readBody(w, r)
	if err != nil || json.Unmarshal(body, &payload) != nil {
		return response{http.StatusBadRequest, "invalid_payload"}
	}
	if code := payload.errorCode(); code != "" {
		return response{http.StatusBadRequest, code}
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

func (p slackPayload) errorCode() string {
	if p.Text == "" && len(p.Blocks) == 0 {
		return "no_text"
	}
	if len(p.Blocks) > maxSlackBlocks {
		return "invalid_blocks"
	}
	for _, block := range p.Blocks {
		if block.Type == "section" && utf8.RuneCountInString(block.Text.Text) > maxSlackSection {
			return "invalid_blocks"
		}
	}
	return ""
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
	s.slackPosts.add(text)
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
