package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testsite"
)

var sqlExample = regexp.MustCompile("(?s)```sql\n(.*?)```")

// followingGuide has a shop's tables, and returns the guide's SQL examples and its text.
func followingGuide(t *testing.T, guide string, users int) (o operator, examples []string, text string) {
	o = newOperator(t, testsite.WithGateway()...)
	o.Exec(`UPDATE drumbeat.contact_key SET key = sha256('guide'); ALTER TABLE users ADD created_at timestamptz DEFAULT now();
		CREATE TABLE orders (user_id bigint, created_at timestamptz)`)
	o.AddUsers(users)
	page, err := fs.ReadFile(repository, "docs/guides/"+guide)
	o.Check(err)
	for _, match := range sqlExample.FindAllStringSubmatch(string(page), -1) {
		examples = append(examples, match[1])
	}
	return o, examples, string(page)
}

// doesAsIn runs a command that a guide gives.
func (o operator) doesAsIn(guide, line string, parts ...string) string {
	o.T.Helper()
	if !strings.Contains(guide, "`drumbeat "+strings.TrimSuffix(line, " --no-links")+"`") {
		o.T.Fatalf("the guide does not have: drumbeat %s", line)
	}
	return o.does(line, parts...)
}

func TestTheGuideToAWelcomeSeries(t *testing.T) {
	o, examples, guide := followingGuide(t, "sequences.md", 42)
	o.Exec(strings.Join(examples, ""))
	o.Exec(`UPDATE drumbeat.schedules SET since = $1`, o.Clock.Now())
	o.Exec(`DELETE FROM users WHERE id < 40; INSERT INTO orders VALUES (41, now())`)
	o.doesAsIn(guide, "plan welcome --no-links", "reminder email 1 day after welcome, if not opened", "first-order email 5 days after tips")
	o.does("plan first-order --no-links", `the audience of "welcome"`, "To send 2", "by itself, whenever someone is due")
	o.After(5 * time.Minute)
	o.WantGot("Welcome, User 42", "42")
	o.Report("opened", o.LastTo("user40@example.com"))
	o.does("plan reminder --no-links", "To send 2", "follow_if 1")
	o.doesAsIn(guide, "who 42", "To come 42 reminder from 2027-01-06", "after welcome, if not opened", "first-order from 2027-01-12")
	o.doesAsIn(guide, "status welcome", "tips email 2 days after welcome 3 2027-01-07")

	o.Exec(`UPDATE drumbeat.campaigns SET cron = NULL`)
	for range 7 {
		o.After(24 * time.Hour)
	}
	o.WantGot("Did you see our welcome?", "41 42")
	o.WantGot("Three tips", "40 41 42")
	o.WantGot("Your first order", "40 42")
	o.does("status tips", "first-order email 5 days after tips 0 - 1 0 2 1 0 0")

	o.AddCampaign("late", testsite.Follows("welcome", "1 hour"), testsite.Columns{"text_body": "{{ typo }}"})
	o.does("plan welcome --no-links", `campaign "late", in its sequence, could not be sent`, `"late" leaves out 3 people`)
	o.exits(1, "start late", "--past")
	o.does("start late --past", "3 people")
}

func TestTheGuideToAnExperiment(t *testing.T) {
	o, examples, guide := followingGuide(t, "experiments.md", 400)
	o.Exec(examples[0])
	plan := o.doesAsIn(guide, "plan spring-sale --no-links", "of the variant b", "with the waits for the test")
	o.doesAsIn(guide, "test spring-sale --to me@example.com --variant b")
	o.exits(1, "test spring-sale --to me@example.com --variant c", "the campaign has a, b")
	o.doesAsIn(guide, "start spring-sale")
	o.After(0)
	tried := o.WithSubject("20% off until Sunday")[1:]
	if !regexp.MustCompile(`variant b +` + o.Text(`SELECT $1::int`, len(tried)) + ` `).MatchString(plan) {
		t.Errorf("%d got the variant b, and the plan said otherwise", len(tried))
	}
	for _, m := range tried[:20] {
		o.Exec(`INSERT INTO orders SELECT id, $2 FROM users WHERE email = $1`, m.To, o.Clock.Now())
	}
	o.Report("delivered", tried[0])
	o.After(4 * time.Hour)
	o.Run()
	o.doesAsIn(guide, "status spring-sale", "LIFT OVER THE HOLDOUT", "b is the winner")
	if rows := strings.Split(o.Text(examples[1]), "\n"); len(rows) != 3 || !strings.HasSuffix(rows[1], " 0 0 20 true") {
		t.Errorf("the view has %q", rows)
	}
	results := o.does("recipients spring-sale --results", "user_id,outcome,reason,at,variant,delivered,opened,clicked,converted", ",holdout,false,false,false,false")
	if strings.Count(results, ",b,true,false,false,true") != 1 || strings.Count(results, ",true\n") != 20 || strings.Count(results, "\n") != 401 {
		t.Errorf("the results are:\n%s", results)
	}
	o.exits(1, "winner spring-sale a", "has ended: b is the winner")
}

func TestPlanShowsTheWavesAndWhichDoNotFit(t *testing.T) {
	o := newOperator(t)
	o.AddUsers(100)
	o.Exec(`CREATE OR REPLACE VIEW drumbeat_contacts AS SELECT id AS user_id, email, name, locale, CASE WHEN id > 10 THEN 'Asia/Seoul' ELSE 'America/New_York' END AS timezone FROM users`)
	o.AddCampaign("news", testsite.Columns{"local_time": "09:00", "pace": "1/1m"})
	plan := o.does("plan news --no-links", "Waves Tue 2027-01-05 14:00:00 UTC 10 people until Tue 2027-01-05 14:10:00 UTC America/New_York Wed 2027-01-06 00:00:00 UTC 90 people",
		"the wave of Asia/Seoul does not fit into its hour", "Ends Wed 2027-01-06 01:30:00")
	if strings.Count(plan, "does not fit") != 1 {
		t.Error(plan)
	}
}

func TestAFolderHasStepsAndVariantsInAnyOrder(t *testing.T) {
	o, folder := newOperator(t), t.TempDir()
	const common = "topic: news\nfrom_address: a@example.com\ntext_body: Hi\n"
	for name, text := range map[string]string{
		"a-tips":  "follows: welcome\nfollow_after: 1 hour\nlocal_time: 10:30\nsubject: Tips\nvariants:\n  same:\n  other:\n    subject: Other\n",
		"welcome": "audience_sql: SELECT id FROM users\nsubject: Welcome\nholdout_percent: 0%\n",
	} {
		o.Check(os.WriteFile(filepath.Join(folder, name+".yaml"), []byte("name: "+name+"\n"+common+text), 0o600))
	}
	o.does("campaign apply "+folder, `It follows "welcome"`, "2 created")
	o.AddUsers(40)
	o.does("start welcome")
	o.After(0)
	o.After(time.Hour)
	o.WantOneCopyEach(40)
	o.does("pause a-tips")
	o.does("resume a-tips")
	o.After(30 * time.Minute)
	if tips, other := len(o.WithSubject("Tips")), len(o.WithSubject("Other")); tips+other != 40 || tips*other == 0 {
		t.Errorf("the variants went to %d and %d", tips, other)
	}
}

func TestACampaignsNameSteersAllItsRuns(t *testing.T) {
	o := newOperator(t)
	o.AddCampaign("welcome", testsite.Columns{"send_at": nil, "cron": "0 * * * *", "quiet_hours": "09:00-20:00"})
	for range 2 {
		o.AddUsers(1)
		o.After(time.Hour)
	}
	o.does("pause welcome", "(run 1) is paused", "(run 2) is paused")
	o.does("resume welcome")
	o.does("cancel --run 1")
	o.WantCounts("welcome", "cancelled skipped=1", "sending skipped=1 pending=1")
}
