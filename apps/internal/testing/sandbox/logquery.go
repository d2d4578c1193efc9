package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/mail"
	"strconv"
	"strings"
	"time"
)

const (
	maxLogPage  = 100
	oldestFirst = "timestamp:asc"
	newestFirst = "timestamp:desc"
)

type logQuery struct {
	Start, End, Duration string
	Events               []string
	Filter               struct{ And []logFilter }
	Pagination           struct {
		Sort, Token string
		Limit       int
	}

	start, end time.Time
	from       *logPosition
}

type logFilter struct {
	Attribute, Comparator string
	Values                []struct{ Value string }
}

// logAttributes are what a filter can ask about an event.
var logAttributes = map[string]func(recipient) string{
	"domain":         func(recipient) string { return DefaultDomain },
	"message_id":     func(r recipient) string { return r.batch.MessageID },
	"recipient":      func(r recipient) string { return r.address },
	"user_variables": recipient.loggedVariables,
}

func readLogQuery(w http.ResponseWriter, r *http.Request, now time.Time) (*logQuery, error) {
	var query logQuery
	body, err := readBody(w, r)
	if err == nil {
		err = json.Unmarshal(body, &query)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid request body: %w", err)
	}
	if err := cmp.Or(query.parseWindow(now), query.parsePagination(), query.checkFilters()); err != nil {
		return nil, err
	}
	return &query, nil
}

func (q *logQuery) parseWindow(now time.Time) error {
	var err error
	q.end = now
	if q.End != "" {
		if q.end, err = mail.ParseDate(q.End); err != nil {
			return errors.New("end is not an RFC 2822 date")
		}
	}
	q.start = q.end.Add(-logRetention)
	if q.Start != "" {
		if q.start, err = mail.ParseDate(q.Start); err != nil {
			return errors.New("start is not an RFC 2822 date")
		}
	}
	if q.Duration != "" {
		length, err := parseLogDuration(q.Duration)
		if err != nil {
			return errors.New("duration must be like 2h or 1d")
		}
		q.start = q.end.Add(-length)
	}
	if q.start.After(q.end) {
		return errors.New("start is after end")
	}
	return nil
}

func parseLogDuration(text string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.Atoi(number)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}

func (q *logQuery) parsePagination() error {
	paging := &q.Pagination
	paging.Limit = cmp.Or(paging.Limit, maxLogPage)
	if paging.Limit < 1 || paging.Limit > maxLogPage {
		return fmt.Errorf("pagination limit must be from 1 to %d", maxLogPage)
	}
	if paging.Sort != "" && paging.Sort != oldestFirst && paging.Sort != newestFirst {
		return fmt.Errorf("pagination sort must be %s or %s", oldestFirst, newestFirst)
	}
	if paging.Token != "" {
		q.from = &logPosition{}
		_, err := fmt.Sscanf(paging.Token, "%d-%d", &q.from.call, &q.from.recipient)
		if err != nil || q.from.recipient < 0 {
			return errors.New("pagination token is not valid")
		}
	}
	return nil
}

func (q *logQuery) checkFilters() error {
	for _, filter := range q.Filter.And {
		switch {
		case logAttributes[filter.Attribute] == nil:
			return fmt.Errorf("unknown filter attribute '%s'", filter.Attribute)
		case filter.Comparator != "=" && filter.Comparator != "contains":
			return fmt.Errorf("unknown filter comparator '%s'", filter.Comparator)
		case len(filter.Values) == 0:
			return fmt.Errorf("filter on '%s' has no values", filter.Attribute)
		}
	}
	return nil
}

// matches applies the filters whose result is the same for a whole call or, without wholeCall, those that depend on the recipient.
func (q *logQuery) matches(event recipient, wholeCall bool) bool {
	for _, filter := range q.Filter.And {
		personal := filter.Attribute == "recipient" ||
			filter.Attribute == "user_variables" && event.batch.hasPersonalVariables()
		if personal != wholeCall && !filter.matches(event) {
			return false
		}
	}
	return true
}

func (f logFilter) matches(event recipient) bool {
	actual := logAttributes[f.Attribute](event)
	for _, wanted := range f.Values {
		if actual == wanted.Value || f.Comparator == "contains" && strings.Contains(actual, wanted.Value) {
			return true
		}
	}
	return false
}
