package sandbox

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"
)

const (
	maxSlackText    = 40_000
	maxSlackBlocks  = 50
	maxSlackSection = 3000
)

type slackPayload struct {
	Text   string `json:"text"`
	Blocks []struct {
		Type string `json:"type"`
		Text struct {
			Text string `json:"text"`
		} `json:"text"`
	} `json:"blocks"`
}

// SlackPosts returns the text of each accepted post, with its escapes intact.
func (s *Server) SlackPosts() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.slackPosts)
}

func (s *Server) handleSlack(w http.ResponseWriter, r *http.Request) {
	var payload slackPayload
	body, err := readBody(w, r)
	if err != nil || json.Unmarshal(body, &payload) != nil {
		response{http.StatusBadRequest, "invalid_payload"}.write(w)
		return
	}
	if code := payload.errorCode(); code != "" {
		response{http.StatusBadRequest, code}.write(w)
		return
	}
	text := payload.Text
	if utf8.RuneCountInString(text) > maxSlackText {
		text = string([]rune(text)[:maxSlackText])
	}

	var answer Answer
	if hook := s.currentHooks().slack; hook != nil {
		answer = hook(text)
	}
	answer = s.orFault(answer, targetSlack, nil)
	if answer.takesEffect() && !s.postToSlack(text, answer.Accept) {
		answer = Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}}
	}
	answer.give(w, r, reply{normal: response{http.StatusOK, "ok"}, failure: slackError})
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
	s.slackPosts = append(s.slackPosts, text)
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
	if code, known := slackErrorCodes[status]; known {
		return response{status, code}
	}
	return response{status, message}
}
