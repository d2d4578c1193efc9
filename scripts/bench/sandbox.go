package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"
)

// push is one that the sandbox accepted.
type push struct {
	Service, To string
	Time        time.Time
}

// withPushSandbox leads APNs and FCM to a new sandbox, calls do, and returns the pushes that arrived, newest first.
func (s *site) withPushSandbox(ctx context.Context, do func() error) (pushes []push, err error) {
	cmd := s.Command(ctx, s.sandbox, "--listen", "127.0.0.1:0", "--channels", "--latency", s.latency.String())
	cmd.Stderr = os.Stderr
	banner, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("run %s: %w; make build builds it", s.sandbox, err)
	}
	defer func() { _, _ = cmd.Cancel(), cmd.Wait() }() // it holds nothing to lose
	var url string
	// Twilio's settings follow those for push.
	for lines := bufio.NewScanner(banner); url == "" && lines.Scan(); {
		setting := strings.TrimPrefix(lines.Text(), "export ")
		if name, value, _ := strings.Cut(setting, "="); name == "DRUMBEAT_TWILIO_URL" {
			url = value
		} else if strings.HasPrefix(name, "DRUMBEAT_APNS_") || strings.HasPrefix(name, "DRUMBEAT_FCM_") {
			s.Settings = append(s.Settings, setting)
		}
	}
	if url == "" {
		return nil, errors.New("the sandbox ended before it had printed its settings")
	}
	if err := do(); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/api/notes?limit=2000000000", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	err = json.NewDecoder(response.Body).Decode(&pushes)
	return pushes, errors.Join(err, response.Body.Close())
}
