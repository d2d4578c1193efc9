package ledger_test

import (
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

type columns = testsite.Columns

func TestInsertRefusesWhatItCanAndSaysWhy(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	const mebibyte = 1 << 20
	for rule, row := range map[string]columns{
		"html_body must be at most 2 MiB":    {"html_body": strings.Repeat("x", 2*mebibyte+1)},
		"text_body must be at most 2 MiB":    {"text_body": strings.Repeat("가", mebibyte)},
		"audience_sql must be at most 1 MiB": {"audience_sql": strings.Repeat(" ", mebibyte) + "SELECT 1"},
		"give audience_sql or list":          {"audience_sql": nil},
		"give send_at or cron":               {"cron": "@daily"},
		"give one of: the bodies":            {"provider_template": "terms"},
		"give from_address and subject":      {"subject": ""},
		"subject must be one line":           {"subject": "Hi\r\nBcc: all@example.com"},
		"translations must map a locale":     {"translations": `{"ko": {"html": "<p>"}}`},
		"pace must be recipients/period":     {"pace": "fast"},
		"on_unknown must be":                 {"on_unknown": "retry"},
		"template must name a row":           {"template": "missing", "subject": nil, "text_body": nil},
		"send_at must be a time":             {"send_at": "infinity"},
	} {
		if err := site.TryCampaign("c", row); err == nil || !strings.Contains(err.Error(), rule) {
			t.Errorf("want %q, got: %v", rule, err)
		}
	}
}

func TestContentAtTheLimitsIsSentWhole(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(1)
	body := strings.Repeat("x", 2<<20)
	site.AddCampaign("c", columns{"text_body": body, "audience_sql": "SELECT 1" + strings.Repeat(" ", 1<<20-8)})
	site.Run()
	if messages := site.Box.Messages(); len(messages) != 1 || messages[0].Text != body {
		t.Errorf("%d messages, or the body was changed", len(messages))
	}
}

func TestTemplateGivesTheContentAndARunKeepsItsCopy(t *testing.T) {
	t.Parallel()
	site := testsite.New(t, "BATCH_SIZE=1")
	site.AddUsers(2)
	site.Exec(`UPDATE users SET locale = 'ko-kr' WHERE id = 2;
		INSERT INTO drumbeat.templates (name, from_address, subject, html_body, translations)
		VALUES ('welcome', 'hello@example.com', 'Hi {{ name }}', '<p>Welcome</p>', '{"ko": {"subject": "{{ name }} 님"}}')`)
	site.AddCampaign("c", columns{"template": "welcome", "subject": nil, "text_body": nil, "from_address": nil})
	site.Tick()
	site.Exec(`UPDATE drumbeat.templates SET html_body = 'Edited'`)
	site.Run()
	var got []string
	for _, m := range site.Box.Messages() {
		got = append(got, m.FromAddress, m.Subject, m.Text)
	}
	if want := "hello@example.com|Hi User 1|Welcome|hello@example.com|User 2 님|Welcome"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestRoleThatMayOnlyInsertCanScheduleACampaign(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(1)
	site.Exec(`DO $$ DECLARE author text := current_database() || '_author'; BEGIN
		EXECUTE format('CREATE ROLE %1$I; GRANT USAGE ON SCHEMA drumbeat TO %1$I; GRANT INSERT ON drumbeat.campaigns TO %1$I; SET LOCAL ROLE %1$I', author);
		INSERT INTO drumbeat.campaigns (name, topic, audience_sql, from_address, subject, text_body, send_at)
		VALUES ('c', 'news', 'SELECT 1', 'news@example.com', 'Hi', 'Hi', '2027-01-05 09:00Z');
		EXECUTE format('RESET ROLE; DROP OWNED BY %1$I; DROP ROLE %1$I', author);
	END $$`)
	site.Run()
	site.WantCounts("c", "done sent=1")
}

func TestRolesNeedOnlyTheDocumentedGrantsToLook(t *testing.T) {
	t.Parallel()
	site := testsite.New(t)
	site.AddUsers(1)
	site.AddCampaign("c")
	site.Tick()
	site.Exec(`DO $$ DECLARE viewer text := current_database() || '_viewer'; BEGIN
		EXECUTE format('CREATE ROLE %1$I; GRANT USAGE ON SCHEMA drumbeat TO %1$I; GRANT SELECT ON drumbeat.run_status TO %1$I; SET LOCAL ROLE %1$I', viewer);
		ASSERT (SELECT pending FROM drumbeat.run_status) = 1;
		EXECUTE format('RESET ROLE; GRANT SELECT ON drumbeat.runs, drumbeat.batches TO %1$I; SET LOCAL ROLE %1$I', viewer);
		ASSERT (SELECT count(*) FROM drumbeat.outcomes(1), drumbeat.history('1')) = 1;
		EXECUTE format('RESET ROLE; DROP OWNED BY %1$I; DROP ROLE %1$I', viewer);
	END $$`)
}
