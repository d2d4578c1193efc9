package scratch

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
)

// Sandbox is a running apps/sandbox.
type Sandbox struct {
	URL string
	// Settings lead Drumbeat to it, and have the form of os.Environ.
	Settings []string
	Stop     func()
}

// StartSandbox runs one on a free port, and reads the settings that it prints up to the one named last. The caller must Stop it.
func (s *Site) StartSandbox(ctx context.Context, program, last string, flags ...string) (*Sandbox, error) {
	cmd := s.Command(ctx, program, append([]string{"--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Stderr = os.Stderr
	banner, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the sandbox: %w; to build it, run: make build", err)
	}
	box := &Sandbox{Stop: func() { _, _ = cmd.Cancel(), cmd.Wait() }} // it holds nothing to lose
	for lines := bufio.NewScanner(banner); lines.Scan(); {
		setting, ok := strings.CutPrefix(lines.Text(), "export ")
		if !ok {
			continue
		}
		box.Settings = append(box.Settings, setting)
		switch name, value, _ := strings.Cut(setting, "="); name {
		case "DRUMBEAT_MAILGUN_URL":
			box.URL = value
		case last:
			return box, nil
		}
	}
	box.Stop()
	return nil, errors.New("the sandbox ended before it had printed its settings")
}

// Get decodes the JSON at a path.
func (s *Sandbox) Get(ctx context.Context, path string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(into); err != nil {
		return fmt.Errorf("read %s from the sandbox: %s: %w", path, response.Status, err)
	}
	return nil
}
