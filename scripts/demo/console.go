package main

import (
	_ "embed"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

var (
	//go:embed keep.sql
	keepSQL string
	//go:embed history.sql
	historySQL string
	//go:embed orders.sql
	ordersSQL string
	//go:embed monthly-report.yaml
	campaignFile []byte
)

// serveConsole stays up with something on every page of the console, until Ctrl-C.
func serveConsole(site *servers.Site, box *servers.Sandbox) {
	heading("The console is being given something to show")
	var keys strings.Builder
	keyOf := map[string]string{}
	for _, role := range []string{"operator", "author", "support", "viewer"} {
		keyOf[role] = strings.TrimSpace(site.Drumbeat.Run(site, "keys", "create", "demo-"+role, "--role", role))
		fmt.Fprintf(&keys, "%-9s %s\n", role+":", keyOf[role])
	}
	// One call of invoices fails, and one loses its answer while the log cannot be read. A second look finds that one.
	for _, fault := range []string{
		`{"status": 503, "address": "customer1@example.com", "times": 1}`,
		`{"accept": true, "hang_up": true, "address": "customer21@example.com", "times": 1}`,
		`{"target": "logs", "status": 401}`,
	} {
		box.Do(http.MethodPost, "/api/faults", fault)
	}
	site.Exec(historySQL)
	site.Exec(keepSQL)
	file := filepath.Join(servers.TempDir(site), "monthly-report.yaml")
	site.Check(os.WriteFile(file, campaignFile, 0o600))
	site.Drumbeat.Run(site, "campaign", "apply", file)
	site.Drumbeat.Run(site, "suppress", "add", "minjun2@example.net", "--reason", "bounce")

	// The links need the port before serve has it.
	address := servers.FreeAddress(site)
	serve := site.Drumbeat.With("DRUMBEAT_PUBLIC_URL=http://"+address, "DRUMBEAT_LOG_LEVEL=error", "DRUMBEAT_PACE="+pace,
		"DRUMBEAT_MAX_ATTEMPTS=1", "DRUMBEAT_RETRY_DELAY=1s", "DRUMBEAT_SETTLE=0s").Start(site, "serve", "--listen", address)
	serve.AwaitListening(address)
	serve.Await("the test of spring-sale to go out, and receipts to end", func() bool {
		return servers.Value[bool](site, `SELECT count(tested_at) > 0 AND EXISTS (SELECT FROM drumbeat.runs WHERE campaign = 'receipts' AND state = 'done') FROM drumbeat.experiments`)
	})
	box.Do(http.MethodDelete, "/api/faults", "")
	site.Exec(ordersSQL)
	site.Drumbeat.Run(site, "pause", "survey")
	writeDrafts(servers.SignIn(site.Script, "http://"+address, keyOf["author"]))

	heading("The console is up")
	show(fmt.Sprintf(`Open:     http://%s/console/
The mail: %s

A key for each role:
%s
product-news is going out slowly, and survey is paused. invoices has failed, and receipts has people who are unknown.
spring-sale waits for its winner, welcome begins a sequence, and weekly-digest has a made-up past.
holiday-hours is scheduled in two languages at a local time, and monthly-report is kept in git.
Look up user 2 or +821020000007. The draft summer-sale and an edit of password-reset wait for an operator.

Ctrl-C ends it, and removes everything.`, address, box.URL, &keys))
	<-serve.Context().Done()
	if serve.Exited() {
		serve.Wait()
	}
}

// writeDrafts fills in the console's forms, as an author would.
func writeDrafts(author *servers.Console) {
	author.Submit("create", url.Values{"called": {"summer-sale"}, "channel": {"email"}})
	author.Submit("edit", url.Values{
		"text.topic": {"offers"}, "text.audience": {"segment:buyers"}, "text.from_address": {"Acme <shop@example.com>"}, "text.subject": {"Our summer sale"},
		"text.html_body": {`<h2>Hello {{ name | default: "there" }}</h2>` + "\n<p>As a thank you for your order, everything is 20% off.</p>"},
	})
	author.Open("/console/edit?template=password-reset")
	author.Submit("edit", url.Values{"text.html_body": {"<p>Your code is <b>{{ code }}</b>.</p>\n<p>It works for ten minutes.</p>"}})
	for _, name := range []string{"summer-sale", "holiday-hours", "welcome"} {
		author.Open("/console/review?name=" + name)
		author.Submit("plan", url.Values{})
	}
}
