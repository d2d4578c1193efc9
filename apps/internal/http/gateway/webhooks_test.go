package gateway_test

import (
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

const webhook = "/webhooks/mailgun"

func TestOnlyHardBouncesAndComplaintsSuppress(t *testing.T) {
	site := newSite(t, 7)
	site.Mail("first")
	mail := site.Box.Messages()
	for i, event := range []string{"bounced", "expired", "deferred", "blocked", "complained", "unsubscribed", "delivered"} {
		site.Report(event, mail[i])
	}
	site.WantDelivery("first", "bounced=1 complained=1 delivered=1 undelivered=2 unsubscribed=1")

	site.Exec(`UPDATE users SET email = upper(email)`)
	site.Mail("offers", columns{"topic": "offers"})
	site.WantOutcomes("offers", suppressed, sent, sent, sent, suppressed, unsubscribed, sent)
	site.Mail("terms", columns{"topic": "service"})
	site.WantOutcomes("terms", suppressed, sent, sent, sent, sent, sent, sent)
}

func TestARepeatCountsOnceAndRowsAreShared(t *testing.T) {
	site := newSite(t, 200, "RETENTION=2d")
	site.Mail("first")
	mail := site.Box.Messages()
	var posting sync.WaitGroup
	for _, m := range mail {
		body, resigned := string(site.Box.Webhook(m, "delivered")), string(site.Box.Webhook(m, "delivered"))
		for _, body := range []string{body, body, resigned} {
			posting.Go(func() {
				if response := site.Request(post, webhook, body); response.Code != 200 {
					t.Errorf("%d: %s", response.Code, response.Body)
				}
			})
		}
	}
	posting.Wait()
	site.WantDelivery("first", "delivered=200")
	if rows := site.Text(`SELECT count(*) FROM drumbeat.fates`); rows != "5" {
		t.Errorf("200 people took %s rows", rows)
	}

	site.Clock.Advance(49 * time.Hour)
	site.Tick()
	if left := site.Text(`SELECT (SELECT count(*) FROM drumbeat.fates), (SELECT count(*) FROM drumbeat.signatures)`); left != "0 0" {
		t.Errorf("marks and signatures are left: %s", left)
	}
	site.Report("delivered", mail[0])
	site.Report("complained", mail[0])
	site.WantDelivery("first", "delivered=200")
	if got := site.Text(`SELECT address, reason FROM drumbeat.suppressions`); got != "user1@example.com complaint" {
		t.Errorf("a complaint about a pruned run stored %q", got)
	}
}

func TestOpensAndClicksCountOnlyWhereACampaignOptsIn(t *testing.T) {
	site := newSite(t, 1)
	for name, c := range map[string]struct {
		columns        columns
		fields, counts string
	}{
		"silent": {columns{}, "", ""},
		"opens":  {columns{"track_opens": true, "track_clicks": false}, "yes no", "opened=1"},
		"both":   {columns{"track_opens": true, "track_clicks": true}, "yes yes", "clicked=1 opened=1"},
	} {
		site.Mail(name, c.columns)
		calls := site.Box.Calls()
		fields := calls[len(calls)-1].Fields
		if got := strings.Join(append(fields["o:tracking-opens"], fields["o:tracking-clicks"]...), " "); got != c.fields {
			t.Errorf("%s asked the provider for %q", name, got)
		}
		m := site.LastTo("user1@example.com")
		site.Report("opened", m, m)
		site.Report("clicked", m)
		site.WantDelivery(name, c.counts)
	}
}

func TestOnlyAFreshSignatureIsBelievedAndOnlyOnce(t *testing.T) {
	site := newSite(t, 2)
	site.Mail("first")
	m := site.LastTo("user1@example.com")
	bounce := string(site.Box.Webhook(m, "bounced"))
	signature := regexp.MustCompile(`"signature": ?\{.*?\}`)
	for _, bad := range []string{"", "{}", "[]", "null", "<xml>", bounce[:len(bounce)/2],
		signature.ReplaceAllString(bounce, `"signature": {}`), strings.Replace(bounce, `"token":"`, `"token":"0`, 1)} {
		if code := site.Request(post, webhook, bad).Code; code != 400 && code != 401 {
			t.Errorf("%d for %.80q", code, bad)
		}
	}
	site.WantStatus(413, post, webhook, bounce+strings.Repeat(" ", 256<<10))

	// The signature does not cover the body, so even that of an event which is not counted is used up.
	deferred := string(site.Box.Webhook(m, "deferred"))
	site.WantStatus(200, post, webhook, deferred)
	site.WantStatus(200, post, webhook, signature.ReplaceAllLiteralString(bounce, signature.FindString(deferred)))

	late := string(site.Box.Webhook(m, "delivered"))
	site.Clock.Advance(23 * time.Hour)
	site.WantStatus(200, post, webhook, late)
	site.Clock.Advance(2 * time.Hour)
	site.WantStatus(406, post, webhook, bounce)

	site.Restart("MAILGUN_WEBHOOK_KEY=")
	site.WantStatus(401, post, webhook, string(site.Box.Webhook(m, "bounced")))
	site.WantDelivery("first", "delivered=1")
	site.Mail("second")
	site.WantOutcomes("second", sent, sent)
}

func TestAnEventThatCannotBeStoredIsNotAcknowledgedAndItsRetryCounts(t *testing.T) {
	site := newSite(t, 1)
	site.Mail("first")
	bounce := string(site.Box.Webhook(site.LastTo("user1@example.com"), "bounced"))

	site.Exec(`ALTER TABLE drumbeat.suppressions ADD CONSTRAINT out_of_order CHECK (false)`)
	site.WantStatus(503, post, webhook, bounce)
	site.WantDelivery("first", "")

	site.Exec(`ALTER TABLE drumbeat.suppressions DROP CONSTRAINT out_of_order`)
	site.WantStatus(200, post, webhook, bounce)
	site.WantDelivery("first", "bounced=1")

	// A list that cannot be read holds the lane.
	site.Exec(`ALTER TABLE drumbeat.suppressions RENAME TO away`)
	site.AddCampaign("second")
	site.RunUntil(func() bool {
		return len(site.SlackPostsWith("recipients cannot be checked")) > 0 || site.Box.Delivered() > 1
	})
	site.Exec(`ALTER TABLE drumbeat.away RENAME TO suppressions`)
	site.Run()
	site.WantOutcomes("second", suppressed)
}
