package queue_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/testenv"
)

type sqsRequest struct {
	Entries           []struct{ MessageBody string }
	VisibilityTimeout *int
}

// stubSQS gives the same answer to every call, to show what moto cannot.
func stubSQS(t *testing.T, status int, answer string) (*fixture, <-chan sqsRequest) {
	requests := make(chan sqsRequest, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request sqsRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		requests <- request
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	client := sqs.NewFromConfig(testenv.AWSAt(server.URL), func(o *sqs.Options) {
		o.DisableMessageChecksumValidation = true
	})
	return &fixture{t: t, receivable: onSQS(client, server.URL+"/123456789012/email")}, requests
}

func TestPublishFillsEachBatchByCountAndSize(t *testing.T) {
	t.Parallel()
	half := strings.Repeat("x", mebibyte/2)
	for name, c := range map[string]struct {
		bodies []string
		want   []int
	}{
		"no messages":   {nil, nil},
		"ten":           {numbers(10), []int{10}},
		"twenty-one":    {numbers(21), []int{10, 10, 1}},
		"exactly 1 MiB": {[]string{half, half}, []int{2}},
		"a byte more":   {[]string{half, "x", half, half + half}, []int{2, 1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q, requests := stubSQS(t, http.StatusOK, `{}`)

			q.publish("", c.bodies...)

			var lengths []int
			var sent []string
			for range len(requests) {
				entries := (<-requests).Entries
				lengths = append(lengths, len(entries))
				for _, entry := range entries {
					sent = append(sent, entry.MessageBody)
				}
			}
			if !slices.Equal(lengths, c.want) || !slices.Equal(sent, c.bodies) {
				t.Errorf("sent batches of %v, want every body in order in batches of %v", lengths, c.want)
			}
		})
	}
}

func TestFailedEntryInASuccessfulAnswerStopsPublish(t *testing.T) {
	t.Parallel()
	q, requests := stubSQS(t, http.StatusOK, `{"Failed":[{"Id":"3","Code":"InternalError","Message":"try again"}]}`)

	err := q.Publish(t.Context(), messages("", numbers(15)...))

	if want := "publish to queue email: SQS refused 1 of 10 messages: InternalError: try again"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	if len(requests) != 1 {
		t.Errorf("made %d calls, want 1", len(requests))
	}
}

func TestDelayRoundsUpToSecondsWithinTwelveHours(t *testing.T) {
	t.Parallel()
	q, requests := stubSQS(t, http.StatusOK, `{}`)
	for d, want := range map[time.Duration]int{
		-time.Minute: 0, 0: 0, time.Nanosecond: 1, time.Second: 1, 1001 * time.Millisecond: 2, 1<<63 - 1: 43200,
	} {
		q.must(q.Delay(t.Context(), "receipt", d))

		if got := (<-requests).VisibilityTimeout; got == nil {
			t.Errorf("a delay of %v sent no time-out", d)
		} else if *got != want {
			t.Errorf("a delay of %v became %d s, want %d s", d, *got, want)
		}
	}
}

func TestRefusalNamesTheQueueAndTheCause(t *testing.T) {
	t.Parallel()
	q, _ := stubSQS(t, http.StatusBadRequest, `{"__type":"com.amazonaws.sqs#QueueDoesNotExist"}`)

	for call, err := range map[string]error{
		"Publish": q.Publish(t.Context(), messages("", "batch")),
		"Delay":   q.Delay(t.Context(), "receipt", time.Second),
	} {
		if err == nil || !strings.Contains(err.Error(), "queue email") || !strings.Contains(err.Error(), "QueueDoesNotExist") {
			t.Errorf("%s gave %v, want the queue and the cause", call, err)
		}
	}
}
