package sandbox

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// handleBatch is a user's endpoint for the webhook channel.
func (s *Server) handleBatch(w http.ResponseWriter, r *http.Request) response {
	body, err := readBody(w, r)
	if err != nil {
		return mailgunError(http.StatusRequestEntityTooLarge, err.Error())
	}
	if !s.isSigned(r.Header, body) {
		return mailgunError(http.StatusUnauthorized, "")
	}
	var batch struct {
		Messages []struct {
			MessageID     string `json:"message_id"`
			UserID        string `json:"user_id"`
			Subject, Text string
			Data          map[string]string
		}
	}
	if json.Unmarshal(body, &batch) != nil || len(batch.Messages) == 0 || len(batch.Messages) > 100 {
		return mailgunError(http.StatusBadRequest, "messages must list from 1 to 100")
	}
	notes := make([]Note, len(batch.Messages))
	for i, m := range batch.Messages {
		notes[i] = Note{Channel: targetWebhook, Service: targetWebhook, To: m.UserID, ID: m.MessageID, Title: m.Subject, Body: m.Text, Data: m.Data}
	}
	return s.answerNotes(w, r, notes, response{}, reply{normal: response{http.StatusOK, "ok"}, failure: mailgunError})
}

// isSigned follows Standard Webhooks.
func (s *Server) isSigned(header http.Header, body []byte) bool {
	id, stamp := header.Get("Webhook-Id"), header.Get("Webhook-Timestamp")
	seconds, _ := strconv.ParseInt(stamp, 10, 64)
	mac := hmac.New(sha256.New, []byte(batchSecretKey))
	mac.Write([]byte(id + "." + stamp + "."))
	mac.Write(body)
	return id != "" && s.options.Now().Sub(time.Unix(seconds, 0)).Abs() <= 5*time.Minute &&
		slices.Contains(strings.Fields(header.Get("Webhook-Signature")), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}

// An Event is a post to /events, kept byte for byte so that its signature can
// be checked.
type Event struct {
	Header http.Header
	Body   []byte
}

// Events returns the accepted webhook posts, oldest first.
func (s *Server) Events() []Event { return s.events.All() }

// handleEvent is a user's endpoint for events.
func (s *Server) handleEvent(w http.ResponseWriter, r *http.Request) response {
	body, err := readBody(w, r)
	if err != nil {
		return badRequest(err)
	}
	event := Event{Header: r.Header.Clone(), Body: body}
	answer := s.orFault(s.eventHook.ask(event), targetEvents, nil)
	if answer.takesEffect() {
		s.events.Add(event)
	}
	return answer.give(w, r, reply{normal: response{http.StatusOK, "ok"}, failure: mailgunError})
}
