package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

const (
	smsQueue, instantSMSQueue = "drumbeat-sms.fifo", "drumbeat-instant-sms.fifo"

	// The sandbox's account.
	twilioToken = "sandbox-auth-token"
	loginCode   = "code-481516"

	// Run 5 is mail to 10 people, which cannot go. Run 6 is this text.
	textsSQL = `
		INSERT INTO drumbeat.campaigns (name, channel, audience_sql, topic, text_body, send_at)
		VALUES ('texts', 'sms', 'SELECT id FROM users WHERE id <= 50', 'service', 'Doors open, {{ email }}', now())`
	templatesSQL = `
		INSERT INTO drumbeat.templates (name, channel, from_address, subject, text_body)
		VALUES ('email', 'email', 'login@example.com', 'Your code', 'It is {{ code }}'), ('sms', 'sms', NULL, NULL, 'It is {{ code }}')`
)

// note is a text as the sandbox shows it.
type note struct{ To, Body, Callback string }

// holdEmail leaves Mailgun refusing the account, and a campaign waiting for it.
func (s *rehearsal) holdEmail(ctx context.Context) error {
	if _, err := request(ctx, http.MethodPost, s.sandbox.URL+"/api/faults", `{"status": 401}`); err != nil {
		return err
	}
	if err := s.addCampaign(ctx, "stuck", `SELECT id FROM users WHERE id BETWEEN 101 AND 110`, "service"); err != nil {
		return err
	}
	return eventually(ctx, func() error {
		return s.wantRow(ctx, "email", `SELECT string_agg(name, ' ') FROM drumbeat.lanes WHERE probing`)
	})
}

func (s *rehearsal) sendTexts(ctx context.Context) error {
	if err := s.holdEmail(ctx); err != nil {
		return err
	}
	if _, err := s.db.Exec(ctx, textsSQL); err != nil {
		return err
	}
	if err := s.awaitSlack(ctx, "texts", "is done", "sent: 50"); err != nil {
		return err
	}
	var notes []note
	if err := s.sandbox.Get(ctx, "/api/notes", &notes); err != nil {
		return err
	}
	numbers := map[string]bool{}
	for _, n := range notes {
		numbers[n.To] = true
		if !strings.HasPrefix(n.Callback, s.deployed.twilioURL) {
			return fmt.Errorf("a text's status goes to %q, want %s", n.Callback, s.deployed.twilioURL)
		}
	}
	if len(notes) != 50 || len(numbers) != 50 {
		return fmt.Errorf("%d texts went to %d numbers, want 50 to 50", len(notes), len(numbers))
	}
	return s.wantRow(ctx, "(sending,0,10)", `SELECT (state, sent, pending)::text FROM drumbeat.run_status WHERE campaign = 'stuck'`)
}

func (s *rehearsal) createKey(ctx context.Context) error {
	if _, err := s.db.Exec(ctx, templatesSQL); err != nil {
		return err
	}
	printed, err := s.drumbeat(ctx, "keys", "create", "login")
	if err != nil {
		return err
	}
	_, refused := s.callAPI(ctx, http.MethodPost, "", singleRequest("sms"), http.StatusUnauthorized)
	s.apiKey = strings.TrimSpace(string(printed))
	return refused
}

// singleRequest asks for the template that is named after a channel, under an event of the same name.
func singleRequest(channel string) string {
	return fmt.Sprintf(`{"event_id": %q, "template": %[1]q, "user_id": 200, "data": {"code": %q}}`, channel, loginCode)
}

// sendCodeBySMS asks for a code by email first, which has to wait.
func (s *rehearsal) sendCodeBySMS(ctx context.Context) error {
	for _, post := range []struct {
		channel string
		status  int
	}{{"email", http.StatusAccepted}, {"sms", http.StatusAccepted}, {"sms", http.StatusOK}} {
		if _, err := s.callAPI(ctx, http.MethodPost, "", singleRequest(post.channel), post.status); err != nil {
			return err
		}
	}
	if err := s.awaitOutcome(ctx, "sms", "sent"); err != nil {
		return err
	}
	var notes []note
	if err := s.sandbox.Get(ctx, "/api/notes?to=%2B821020000200", &notes); err != nil || len(notes) != 1 || notes[0].Body != "It is "+loginCode {
		return errors.Join(fmt.Errorf("the user got %v, want the code once", notes), err)
	}
	// The sweep would also get it there, but in a later generation.
	if err := s.wantRow(ctx, "1", `SELECT generation::text FROM drumbeat.notifications WHERE event_id = 'sms'`); err != nil {
		return err
	}
	return s.awaitOutcome(ctx, "email", "pending")
}

func (s *rehearsal) recoverEmail(ctx context.Context) error {
	// Once the sweep has queued it again, the scheduler's way to the instant queues has been used too.
	err := eventually(ctx, func() error {
		return s.wantRow(ctx, "true", `SELECT (generation > 1)::text FROM drumbeat.notifications WHERE event_id = 'email'`)
	})
	if err != nil {
		return err
	}
	if _, err := request(ctx, http.MethodDelete, s.sandbox.URL+"/api/faults", ""); err != nil {
		return err
	}
	if err := errors.Join(s.awaitOutcome(ctx, "email", "sent"), s.awaitSlack(ctx, "stuck", "is done", "sent: 10")); err != nil {
		return err
	}
	// The user also had the terms.
	var got []mail
	if err := s.sandbox.Get(ctx, "/api/messages?to=user200@example.com", &got); err != nil || len(got) != 2 || !strings.Contains(got[0].Text, loginCode) {
		return errors.Join(fmt.Errorf("the user got %v, want the terms and then the code", got), err)
	}
	return nil
}

func (s *rehearsal) awaitOutcome(ctx context.Context, event, want string) error {
	return eventually(ctx, func() error {
		if outcome, err := s.callAPI(ctx, http.MethodGet, "/"+event, "", http.StatusOK); err != nil || outcome != want {
			return errors.Join(fmt.Errorf("the event %s is %q, want %q", event, outcome, want), err)
		}
		return nil
	})
}

func (s *rehearsal) callAPI(ctx context.Context, method, path, body string, want int) (outcome string, err error) {
	headers := map[string]string{"content-type": jsonType, "authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(s.apiKey))}
	response, err := s.askGateway(ctx, method, s.deployed.apiURL+path, headers, body)
	if err != nil || response.StatusCode != want {
		return "", errors.Join(fmt.Errorf("%s %s gave %d, want %d: %.300s", method, body+path, response.StatusCode, want, response.Body), err)
	}
	var receipt struct{ Outcome string }
	err = json.Unmarshal([]byte(response.Body), &receipt)
	return receipt.Outcome, err
}
