package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	smsQueue, singleSMSQueue = "drumbeat-sms.fifo", "drumbeat-instant-sms.fifo"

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

// sendTexts leaves Mailgun refusing the account, and a campaign waiting for it.
func (s *rehearsal) sendTexts() {
	s.sandbox.Do(http.MethodPost, "/api/faults", `{"status": 401}`)
	s.addCampaign("stuck", `SELECT id FROM users WHERE id BETWEEN 101 AND 110`, "service")
	s.awaitRow("email", `SELECT string_agg(name, ' ') FROM drumbeat.lanes WHERE probing`)
	s.Exec(textsSQL)
	s.awaitSlack("texts", "is done", "sent: 50")
	notes := servers.Get[[]note](s.sandbox, "/api/notes")
	numbers := map[string]bool{}
	for _, n := range notes {
		numbers[n.To] = true
		if !strings.HasPrefix(n.Callback, s.deployed.output("twilio_url")) {
			s.Fatalf("a text's status goes to %q, want %s", n.Callback, s.deployed.output("twilio_url"))
		}
	}
	if len(notes) != 50 || len(numbers) != 50 {
		s.Fatalf("%d texts went to %d numbers, want 50 to 50", len(notes), len(numbers))
	}
	s.wantRow("(sending,0,10)", `SELECT (state, sent, pending)::text FROM drumbeat.run_status WHERE campaign = 'stuck'`)
}

func (s *rehearsal) createKey() {
	s.Exec(templatesSQL)
	key := strings.TrimSpace(s.Drumbeat.Run(s, "keys", "create", "login"))
	s.callAPI(http.MethodPost, "", singleRequest("sms"), http.StatusUnauthorized)
	s.apiKey = key
}

// singleRequest asks for the template that is named after a channel, under an event of the same name.
func singleRequest(channel string) string {
	return fmt.Sprintf(`{"event_id": %q, "template": %[1]q, "user_id": 200, "data": {"code": %q}}`, channel, loginCode)
}

// sendCodeBySMS asks for a code by email first, which has to wait.
func (s *rehearsal) sendCodeBySMS() {
	s.callAPI(http.MethodPost, "", singleRequest("email"), http.StatusAccepted)
	s.callAPI(http.MethodPost, "", singleRequest("sms"), http.StatusAccepted)
	s.callAPI(http.MethodPost, "", singleRequest("sms"), http.StatusOK)
	s.awaitOutcome("sms", "sent")
	notes := servers.Get[[]note](s.sandbox, "/api/notes?to=%2B821020000200")
	if len(notes) != 1 || notes[0].Body != "It is "+loginCode {
		s.Fatalf("the user got %v, want the code once", notes)
	}
	// The sweep would also get it there, but in a later generation.
	s.wantRow("1", `SELECT generation::text FROM drumbeat.notifications WHERE event_id = 'sms'`)
	s.awaitOutcome("email", "pending")
}

func (s *rehearsal) recoverEmail() {
	// Once the sweep has queued it again, the scheduler's way to the queues of single messages has been used too.
	s.awaitRow("true", `SELECT (generation > 1)::text FROM drumbeat.notifications WHERE event_id = 'email'`)
	s.sandbox.Do(http.MethodDelete, "/api/faults", "")
	s.awaitOutcome("email", "sent")
	s.awaitSlack("stuck", "is done", "sent: 10")
	// The user also had the terms.
	got := servers.Get[[]mail](s.sandbox, "/api/messages?to=user200@example.com")
	if len(got) != 2 || !strings.Contains(got[0].Text, loginCode) {
		s.Fatalf("the user got %v, want the terms and then the code", got)
	}
}

func (s *rehearsal) awaitOutcome(event, want string) {
	s.eventually(func() {
		if outcome := s.callAPI(http.MethodGet, "/"+event, "", http.StatusOK); outcome != want {
			s.Fatalf("the event %s is %q, want %q", event, outcome, want)
		}
	})
}

func (s *rehearsal) callAPI(method, path, body string, want int) (outcome string) {
	headers := map[string]string{"content-type": jsonType, "authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(s.apiKey))}
	response := s.askGateway(method, s.deployed.output("api_url")+path, headers, body)
	if response.StatusCode != want {
		s.Fatalf("%s %s gave %d, want %d: %.300s", method, body+path, response.StatusCode, want, response.Body)
	}
	return servers.Decode[struct{ Outcome string }]([]byte(response.Body)).Outcome
}
