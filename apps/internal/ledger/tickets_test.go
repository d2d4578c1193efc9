package ledger

import (
	"reflect"
	"testing"
)

func TestATicketIsReadAsItWasWritten(t *testing.T) {
	t.Parallel()
	for _, want := range []Ticket{
		{RunID: 2}, {SingleID: 3, Generation: 1}, {Crawl: true},
		{BatchID: 1, RunID: 2, Generation: 3, UserIDs: []string{"1", "", `a","b`, "한", "<"}},
	} {
		if got, err := ParseTicket(want.Body()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestAMessageThatIsNoTicketIsRefused(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"", "{}", `{,"user_ids":["1"]}`, `{"run_id":-1}`, `{"run_id":1,"notification_id":1}`, `{"run_id":1,"generation":-1}`} {
		if got, err := ParseTicket(body); err == nil {
			t.Errorf("%q is read as %+v", body, got)
		}
	}
}
