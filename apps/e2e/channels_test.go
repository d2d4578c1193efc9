package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

func TestCampaignsAndSingleMessagesOnEveryChannelWhileOneProviderHangs(t *testing.T) {
	t.Parallel()
	s := newSite(t, "SMS_REGION=KR", "PUSH_PACE=off", "SMS_PACE=off", "WEBHOOK_PACE=off", "INSTANT_CONCURRENCY=2", "SEND_TIMEOUT=2m")
	channels := httptest.NewUnstartedServer(nil)
	channels.Config = s.box.HTTPServer()
	channels.Start()
	t.Cleanup(channels.Close)
	s = s.with(s.box.Settings(channels.URL)...)
	s.AddUsers(250)
	s.AddPhonesAndDevices()
	s.AddCodeTemplates()

	var hanging atomic.Int64
	release := make(chan struct{})
	s.box.OnSend(func(sandbox.Call) sandbox.Answer {
		hanging.Add(1)
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return sandbox.Answer{}
	})
	id, secret, _ := strings.Cut(strings.TrimSpace(s.start("keys", "create", "login").wantExit(0).output()), ":")
	server, gateway := s.serveListening()
	notify := func(event, template string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, gateway+"/v1/notifications",
			strings.NewReader(fmt.Sprintf(`{"event_id": %q, "user_id": 2, "template": %q, "data": {"code": "s3cr3t"}}`, event, template)))
		s.Check(err)
		request.SetBasicAuth(id, secret)
		s.wantAnswer(request, http.StatusAccepted)
	}
	s.AddCampaign("email")
	for i := range 3 {
		notify(fmt.Sprint("email", i), "email")
	}
	s.await("every sender of email to hang", func() bool { return hanging.Load() == 3 })

	for _, channel := range []string{"push", "sms", "webhook"} {
		notify(channel, channel)
		s.mail(channel, testsite.On(channel))
		s.WantCounts(channel, "done sent=250")
	}
	s.awaitSQL(`count(*) = 3 FROM drumbeat.notifications WHERE state = 'sent'`)
	close(release)
	s.awaitSQL(`count(*) = 6 AND (SELECT bool_and(state = 'done') FROM drumbeat.run_status) FROM drumbeat.notifications WHERE state = 'sent'`)
	if notes, mails := len(s.box.Notes()), s.box.Delivered(); notes != 3*251 || mails != 253 || strings.Contains(server.output(), "s3cr3t") {
		t.Errorf("%d notes and %d mails arrived, or the code was logged", notes, mails)
	}
}
