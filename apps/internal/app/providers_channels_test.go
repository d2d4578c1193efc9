package app_test

import (
	"encoding/json"
	"io"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/sandbox"
)

func TestTheSandboxsSettingsLeadEveryChannelToIt(t *testing.T) {
	t.Parallel()
	for _, inProcess := range []bool{false, true} {
		box, server := sandbox.New(sandbox.Options{}), httptest.NewUnstartedServer(nil)
		server.Config = box.HTTPServer()
		server.Start()
		t.Cleanup(server.Close)
		options := app.Options{Log: io.Discard, Environ: []string{"DRUMBEAT_DATABASE_URL=postgres://127.0.0.1:1/unused"}}
		for _, setting := range box.Settings(server.URL) {
			options.Environ = append(options.Environ, "DRUMBEAT_"+setting)
		}
		if inProcess {
			options.Transport = box.Client().Transport
		}
		a, err := app.Open(t.Context(), options)
		if err != nil || len(a.Env.Unknown()) > 0 {
			t.Fatal(err, "or a setting is unknown")
		}
		t.Cleanup(a.Close)

		m, _ := message.Compile(message.Content{Channel: channel.Push, Subject: "Live", Text: "안녕 {{ name }}", Data: map[string]json.RawMessage{"n": []byte("7")}})
		call := provider.Call{ID: "c1", Message: m, Recipients: []message.Recipient{{
			UserID: "u1", Address: "+821012345678", Values: []string{"Ada"}, Devices: []message.Device{{Platform: "ios", Token: "0a0b"}, {Platform: "android", Token: "f:1"}},
		}}}
		for _, ch := range []string{channel.Push, channel.SMS, channel.Webhook} {
			p, err := a.Providers.Provider(t.Context(), ch)
			if err != nil || !a.Providers.Wants(ch) {
				t.Fatal(ch, err)
			}
			if checker, ok := p.(provider.Checker); ok {
				if err := checker.CheckSending(t.Context()); err != nil {
					t.Error(err)
				}
			}
			if got := p.Send(t.Context(), call); got[0].Verdict != provider.Accepted {
				t.Errorf("%s: %+v", ch, got)
			}
		}
		var got []string
		for _, n := range box.Notes() {
			got = append(got, n.Service+" "+n.To+" "+n.Title+"|"+n.Body+"|"+n.Data["n"])
		}
		slices.Sort(got)
		want := []string{"apns 0a0b Live|안녕 Ada|7", "fcm f:1 Live|안녕 Ada|7", "twilio +821012345678 |안녕 Ada|", "webhook u1 Live|안녕 Ada|7"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
