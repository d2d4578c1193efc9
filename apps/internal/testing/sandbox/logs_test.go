package sandbox_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

const logsPath = "/v1/analytics/logs"

type logPage struct {
	Items      []struct{ Recipient string }
	Pagination struct{ Next string }
}

func (p logPage) recipients() []string {
	var list []string
	for _, item := range p.Items {
		list = append(list, item.Recipient)
	}
	return list
}

func (r *rig) logged(query string) []string {
	r.t.Helper()
	return decode[logPage](r.t, r.post(logsPath, query)).recipients()
}

func filter(attribute, comparator, value string) string {
	return fmt.Sprintf(`{"filter":{"AND":[{"attribute":%q,"comparator":%q,"values":[{"value":%q}]}]}}`,
		attribute, comparator, value)
}

func TestLogItemHasMailgunsShape(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.send(url.Values{"h:Message-Id": {"<c1@mg.example.com>"}, "v:call": {"c1"}})
	contains(t, r.post(logsPath, "{}").body, `"event":"accepted","@timestamp":"2027-01-05T09:00:00.000Z",`+
		`"domain":{"name":"mg.example.com"},"recipient":"ada@example.com",`+
		`"message":{"headers":{"message-id":"c1@mg.example.com"}},"user-variables":"{\"call\":\"c1\"}"`)
}

func TestLogFilters(t *testing.T) {
	t.Parallel()
	const cy = "cy@example.com"
	r := newRig(t, sandbox.Options{})
	r.send(url.Values{"h:Message-Id": {"<c1@mg.example.com>"}, "v:a": {"marker" + strings.Repeat("a", 4096)}, "v:z": {"late"}})
	r.advance(time.Hour)
	r.send(url.Values{"to": {bo, cy}, "v:who": {"%recipient%"}})
	r.answerSends(sandbox.Answer{Status: 500})
	r.send(url.Values{"to": {"refused@example.com"}})

	for query, want := range map[string][]string{
		filter("domain", "=", "mg.example.com"):          {ada, bo, cy},
		filter("domain", "=", "example.com"):             nil,
		filter("message_id", "=", "c1@mg.example.com"):   {ada},
		filter("message_id", "=", "<c1@mg.example.com>"): nil,
		filter("user_variables", "contains", "marker"):   {ada},
		filter("user_variables", "contains", "late"):     nil, // past the cut at 4 KB
		filter("user_variables", "contains", cy):         {cy},
		filter("recipient", "=", cy):                     {cy},
		`{"start":"Tue, 05 Jan 2027 09:30:00 -0000"}`:    {bo, cy},
		`{"end":"Tue, 05 Jan 2027 09:30:00 -0000"}`:      {ada},
		`{"events":["failed"]}`:                          nil,
		`{"pagination":{"sort":"timestamp:asc"}}`:        {ada, bo, cy},
	} {
		equal(t, query, r.logged(query), want)
	}
}

func TestCallIsInTheLogFromTheLagUntilADayIsUp(t *testing.T) {
	t.Parallel()
	const query = `{"start":"Sun, 03 Jan 2027 09:00:00 -0000"}`
	r := newRig(t, sandbox.Options{LogLag: time.Hour})
	r.send(nil)
	r.advance(time.Hour - 1)
	equal(t, "within the lag", r.logged(query), nil)
	r.advance(1)
	equal(t, "after the lag", r.logged(query), []string{ada})
	r.advance(23 * time.Hour)
	equal(t, "at a day", r.logged(query), []string{ada})
	r.advance(1)
	equal(t, "after a day", r.logged(query), nil)
}

func TestLogPagesHoldEachEventOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.send(url.Values{"to": addresses(0, 150)})
	r.send(url.Values{"to": addresses(150, 100)})
	token := ""
	for _, want := range [][]string{addresses(0, 100), addresses(100, 100), addresses(200, 50)} {
		page := decode[logPage](t, r.post(logsPath, fmt.Sprintf(`{"pagination":{"limit":100,"token":%q}}`, token)))
		equal(t, "page", page.recipients(), want)
		token = page.Pagination.Next
	}
	equal(t, "token after the last page", token, "")
}

func TestBadLogQueryIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	for _, query := range []string{
		"{", `{"start":"2027-01-05T09:00:00Z"}`, `{"end":"today"}`, `{"duration":"long"}`,
		`{"start":"Wed, 06 Jan 2027 09:00:00 -0000"}`,
		`{"pagination":{"limit":101}}`, `{"pagination":{"token":"0--1"}}`, `{"pagination":{"sort":"id"}}`,
		filter("message-id", "=", "x"), filter("domain", "==", "x"),
	} {
		equal(t, query, r.post(logsPath, query).status, 400)
	}
}

func TestLogCanFail(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	r.OnLogs(func() sandbox.Answer { return sandbox.Answer{Status: 502} })
	equal(t, "status", r.post(logsPath, "{}").status, 502)
}
