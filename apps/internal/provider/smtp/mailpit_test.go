package smtp

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drumbeat-mail/drumbeat/apps/internal/content/message"
	"github.com/drumbeat-mail/drumbeat/apps/internal/provider"
)

// startMailpit returns its SMTP address, and a way to read its API.
func startMailpit(t *testing.T, certificateFile, tlsFlag string) (address string, get func(path string, into any) error) {
	program, err := exec.LookPath("mailpit")
	if err != nil {
		if program, err = exec.LookPath("../../../../.tools/aws/bin/mailpit"); err != nil {
			t.Skip("this test needs mailpit, on PATH or where scripts/aws-tools.sh installs it")
		}
	}
	dir, err := os.MkdirTemp("", "mailpit") // t.TempDir is too long for a socket
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IP{127, 0, 0, 1}})
	check(t, err)
	address, socket := free.Addr().String(), filepath.Join(dir, "api")
	check(t, free.Close())

	command := exec.CommandContext(t.Context(), program, "--smtp", address, "--listen", "unix:"+socket+":600", "--database", filepath.Join(dir, "db"),
		"--disable-version-check", "--smtp-disable-rdns", "--smtp-allowed-recipients", `@example\.com$`,
		"--smtp-tls-cert", certificateFile, "--smtp-tls-key", certificateFile, tlsFlag)
	command.Env = []string{"MP_SMTP_AUTH=ada:secret"} // and none of the user's, which could name a relay
	check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	client := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	return address, func(path string, into any) error {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/api/v1/"+path, nil)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		return json.NewDecoder(response.Body).Decode(into)
	}
}

func TestAgainstMailpit(t *testing.T) {
	t.Parallel()
	for scheme, flag := range map[string]string{"smtp": "--smtp-require-starttls", "smtps": "--smtp-require-tls"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			_, file := newCertificate(t)
			address, get := startMailpit(t, file, flag)
			p := newProvider(t, scheme+"://ada:secret@"+address+"?ca="+file)
			var list struct{ Messages []struct{ ID string } }
			for deadline := time.Now().Add(time.Minute); get("messages", &list) != nil || p.CheckSending(t.Context()) != nil; time.Sleep(20 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("Mailpit did not start: %v", p.CheckSending(t.Context()))
				}
			}
			if got := sendOne(t, newProvider(t, scheme+"://ada:wrong@"+address+"?ca="+file)); got.Verdict != provider.AccountFault {
				t.Errorf("with the wrong password: %+v", got)
			}
			call := newCall(t, message.Content{
				From: "서울 소식 🎉 <news@example.com>", Subject: strings.Repeat("안녕하세요 😀 ", 12) + "{{ name }}",
				Text: ".\n" + strings.Repeat("가", 2000) + " {{ name }}", HTML: "<p>🎉 {{ name }}</p>",
			}, 0, 10)
			call.Recipients[3].Address = "nobody@example.org"
			byAddress := map[string]message.Recipient{}
			for i, result := range p.Send(t.Context(), call) {
				if result.Verdict == provider.Accepted {
					byAddress[string(call.Recipients[i].Address)] = call.Recipients[i]
				} else if i != 3 || result.Verdict != provider.Refused {
					t.Errorf("recipient %d: %+v", i, result)
				}
			}
			if check(t, get("messages", &list)); len(list.Messages) != 9 || len(byAddress) != 9 {
				t.Fatalf("Mailpit has %d messages, and %d were accepted", len(list.Messages), len(byAddress))
			}
			for _, entry := range list.Messages {
				var got struct {
					From                mail.Address
					To                  []mail.Address
					Subject, Text, HTML string
				}
				check(t, get("message/"+entry.ID, &got))
				r, m := byAddress[got.To[0].Address], call.Message
				if got.From.Name != "서울 소식 🎉" || got.Subject != m.Subject.Render(r) || lineBreaks.Replace(got.Text) != m.Text.Render(r) || got.HTML != m.HTML.Render(r) {
					t.Errorf("got %.200q", got)
				}
			}
		})
	}
}
