package sandbox

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	logRetention          = 24 * time.Hour
	maxUserVariablesBytes = 4 << 10
)

type logPage struct {
	Start      string    `json:"start"`
	End        string    `json:"end"`
	Items      []logItem `json:"items"`
	Pagination fields    `json:"pagination"`
}

type logItem struct {
	ID            string `json:"id"`
	Event         string `json:"event"`
	Timestamp     string `json:"@timestamp"`
	Domain        fields `json:"domain"`
	Recipient     string `json:"recipient"`
	Message       fields `json:"message"`
	UserVariables string `json:"user-variables,omitempty"`
}

// A logPosition names an event, which is one recipient of one call. As a page
// token it stays valid while new calls arrive.
type logPosition struct{ call, recipient int }

func (p logPosition) String() string { return fmt.Sprintf("%d-%d", p.call, p.recipient) }

func (s *Server) handleLogs(w http.ResponseWriter, r *http.Request) response {
	if !hasKey(r, DefaultAPIKey) {
		return mailgunError(http.StatusUnauthorized, "")
	}
	query, err := readLogQuery(w, r, s.options.Now())
	if err != nil {
		return badRequest(err)
	}
	var answer Answer
	if hook := s.logsHook.Load(); hook != nil && *hook != nil {
		answer = (*hook)()
	}
	answer = s.orFault(answer, targetLogs, nil)
	page := logPage{Start: query.start.Format(time.RFC1123Z), End: query.end.Format(time.RFC1123Z)}
	page.Items, page.Pagination = s.searchLog(query)
	return answer.give(w, r, reply{normal: jsonResponse(http.StatusOK, page), failure: mailgunError})
}

func (s *Server) searchLog(query *logQuery) (items []logItem, pagination fields) {
	items = []logItem{}
	batches := s.loggedBatches(query)
	skip := 0
	if query.from != nil {
		at := slices.IndexFunc(batches, func(b *batch) bool { return b.index == query.from.call })
		if at < 0 {
			return items, fields{} // the call has aged out since the last page
		}
		batches, skip = batches[at:], query.from.recipient
	}
	for _, b := range batches {
		for i := skip; i < len(b.To); i++ {
			event := recipient{b, b.To[i]}
			if !query.matches(event, false) {
				continue
			}
			position := logPosition{b.index, i}
			if len(items) == query.Pagination.Limit {
				return items, fields{"next": position.String()}
			}
			items = append(items, event.logItem(position))
		}
		skip = 0
	}
	return items, fields{}
}

// loggedBatches picks whole calls, so a search costs little per recipient.
func (s *Server) loggedBatches(query *logQuery) []*batch {
	if len(query.Events) > 0 && !slices.Contains(query.Events, "accepted") {
		return nil
	}
	now := s.options.Now()
	var found []*batch
	for _, b := range s.mailbox.allBatches() {
		age := now.Sub(b.At)
		inLog := b.Accepted && age >= s.options.LogLag && age <= logRetention
		inWindow := !b.At.Before(query.start) && !b.At.After(query.end)
		if inLog && inWindow && query.matches(recipient{b, b.To[0]}, true) {
			found = append(found, b)
		}
	}
	slices.SortFunc(found, func(a, b *batch) int { return cmp.Or(a.At.Compare(b.At), a.index-b.index) })
	if query.Pagination.Sort == newestFirst {
		slices.Reverse(found)
	}
	return found
}

func (r recipient) logItem(position logPosition) logItem {
	return logItem{
		ID:            position.String(),
		Event:         "accepted",
		Timestamp:     r.batch.At.UTC().Format("2006-01-02T15:04:05.000Z"),
		Domain:        fields{"name": DefaultDomain},
		Recipient:     r.address,
		Message:       fields{"headers": fields{"message-id": r.batch.MessageID}},
		UserVariables: r.loggedVariables(),
	}
}

// loggedVariables is cut where Mailgun cuts it, which leaves broken JSON.
func (r recipient) loggedVariables() string {
	variables := r.userVariables()
	if len(variables) == 0 {
		return ""
	}
	encoded := encodeJSON(variables)
	return strings.ToValidUTF8(encoded[:min(len(encoded), maxUserVariablesBytes)], "")
}

// hasPersonalVariables reports whether user variables may differ by recipient.
func (b *batch) hasPersonalVariables() bool {
	for field := range b.form {
		if strings.HasPrefix(field, "v:") && strings.Contains(b.form.Get(field), "%") {
			return true
		}
	}
	return strings.Contains(b.header(variablesHeader), "%")
}
