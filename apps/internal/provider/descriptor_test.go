package provider_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/drumbeat-mail/drumbeat/apps/internal/app"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/channel"
	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
	"github.com/drumbeat-mail/drumbeat/apps/internal/testing/providertest"
)

func open(t *testing.T, log io.Writer, settings ...string) *app.App {
	t.Helper()
	options := app.Options{Log: log, Environ: []string{"DRUMBEAT_DATABASE_URL=postgres://127.0.0.1:1/unused"}}
	for _, setting := range settings {
		options.Environ = append(options.Environ, "DRUMBEAT_"+setting)
	}
	a, err := app.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	return a
}

func TestADescriptorIsAllThatAProviderNeeds(t *testing.T) {
	t.Parallel()
	const key = "a-pigeon-key"
	posted := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- r.Header.Get("Authorization") + " " + string(body)
		w.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(server.Close)
	var log strings.Builder
	a := open(t, &log, "EMAIL_PROVIDER=pigeon", "PIGEON_KEY="+key, "PIGEON_URL="+server.URL)

	p, err := a.Providers.Provider(t.Context(), channel.Email)
	if err != nil {
		t.Fatal(err)
	}
	call := providertest.Suite{Channel: channel.Email}.Call(t, message.Content{Subject: "News", Text: "Hi {{ name }}"}, 0, 1)
	if got := p.Send(t.Context(), call)[0]; got.Verdict != provider.Accepted {
		t.Fatalf("got %+v", got)
	}
	if got := <-posted; !strings.HasPrefix(got, "Bearer "+key) || !strings.Contains(got, "Hi Name 0000") {
		t.Errorf("posted %s", got)
	}
	a.Log.Info("sent", "with", key)
	if strings.Contains(log.String(), key) || strings.Contains(log.String(), "not a setting") {
		t.Errorf("the log has: %s", &log)
	}
}

func TestANewProviderSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"EMAIL_PROVIDER=pigeon": "DRUMBEAT_PIGEON_KEY is not set; set it to a Pigeon API key",
		"PIGEON_KEY=k":          "DRUMBEAT_EMAIL_PROVIDER is not set; set it to pigeon, to send through DRUMBEAT_PIGEON_KEY",
	} {
		if _, err := open(t, io.Discard, setting).Providers.Provider(t.Context(), channel.Email); err == nil || err.Error() != want {
			t.Errorf("%s gives %v", setting, err)
		}
	}
}

func TestHasLogIsTrueOfWhatIsBuilt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"mailgun", "smtp"} {
		a := open(t, io.Discard, "EMAIL_PROVIDER="+name, "MAILGUN_API_KEY=k", "MAILGUN_DOMAIN=a", "MAILGUN_URL=http://127.0.0.1:1", "SMTP_URL=smtp://127.0.0.1:1")
		p, err := a.Providers.Provider(t.Context(), channel.Email)
		if _, isLog := p.(provider.Log); err != nil || isLog != a.Providers.Email.HasLog {
			t.Errorf("%s is a Log: %t; %v", name, isLog, err)
		}
	}
}

func TestThePageShowsTheExample(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("pigeon_test.go")
	page, pageErr := os.ReadFile("../../../docs/internals/adding-a-provider.md")
	if _, code, _ := strings.Cut(string(source), "\n)\n\n"); err != nil || pageErr != nil || !strings.Contains(string(page), code) {
		t.Errorf("copy pigeon_test.go, from its init function on, into the page (%v, %v)", err, pageErr)
	}
}
