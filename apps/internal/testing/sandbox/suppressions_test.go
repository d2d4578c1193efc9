package sandbox_test

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

func TestListsArePagedByAddress(t *testing.T) {
	t.Parallel()
	r := newRig(t, sandbox.Options{})
	equal(t, "filling", r.post("/api/suppressions/unsubscribes", `[{"address":"c@x"},{"address":"a@x","tags":["sale"]},{"address":"b+1@x"}]`).status, http.StatusNoContent)
	equal(t, "a typo", r.post("/api/suppressions/bounces", `[{"email":"c@x"}]`).status, http.StatusBadRequest)
	var pages []string
	path := "/v3/mg.example.com/unsubscribes?limit=2"
	for range 3 {
		page := decode[struct {
			Items  []sandbox.Suppression
			Paging struct{ Next string }
		}](t, r.get(path))
		text := ""
		for _, item := range page.Items {
			text += item.Address + "=" + strings.Join(item.Tags, ",") + " "
		}
		pages, path = append(pages, text), strings.TrimPrefix(page.Paging.Next, r.base)
	}
	equal(t, "pages", pages, []string{"a@x=sale b+1@x=* ", "c@x=* ", ""})
	equal(t, "another domain", r.get("/v3/other.example.com/bounces").status, http.StatusNotFound)
	r.key = sandbox.DefaultSendingKey
	equal(t, "a sending key", r.get(path).status, http.StatusUnauthorized)
}

func TestWebhooksArePostedByAddressAndRetried(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r, receiver := newRig(t, sandbox.Options{}), newRig(t, sandbox.Options{})
		receiver.post("/api/faults", `{"target":"events","status":503,"times":4}`)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		failures := make(chan error, 10)
		go r.PostWebhooks(ctx, receiver.client, receiver.base+"/events", func(err error) { failures <- err })
		r.send(url.Values{"to": append(addresses(0, 9), "Bounce1@example.com", "complainer@example.com")})
		time.Sleep(time.Minute)

		var got []string
		for _, event := range receiver.Events() {
			data := decode[webhookBody](t, result{status: http.StatusOK, body: string(event.Body)}).Data
			got = append(got, data.Recipient+" "+data.Event)
		}
		slices.Sort(got)
		want := []string{"Bounce1@example.com failed", "complainer@example.com complained", "complainer@example.com delivered"}
		for _, address := range addresses(0, 9) {
			want = append(want, address+" delivered")
		}
		equal(t, "events", got, want)
		contains(t, r.get("/v3/mg.example.com/bounces").body, `"address":"Bounce1@example.com"`)
		contains(t, r.get("/v3/mg.example.com/complaints").body, `"address":"complainer@example.com"`)

		receiver.post("/api/faults", `{"target":"events","status":406,"times":1}`)
		r.send(nil)
		contains(t, (<-failures).Error(), "406")
		receiver.post("/api/faults", `{"target":"events","status":500}`)
		r.send(nil)
		contains(t, (<-failures).Error(), "500")
	})
}
