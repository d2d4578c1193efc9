package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// logLine is the fields of one line of serve's log.
type logLine map[string]string

var logField = regexp.MustCompile(`(\w+)=(?:"((?:[^"\\]|\\.)*)"|(\S*))`)

// served is what one run of serve left behind.
type served struct {
	process *os.ProcessState
	log     []logLine
}

// serve runs until there is nothing left to do.
func (s *site) serve(ctx context.Context, settings ...string) (served, error) {
	return s.runLogged(s.Command(ctx, s.Program, "serve", "--until-idle"), settings, nil)
}

// serveFor runs for a time, busy or not.
func (s *site) serveFor(ctx context.Context, d time.Duration, settings ...string) (served, error) {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	return s.runLogged(s.Command(ctx, s.Program, "serve"), settings, nil)
}

var listening = regexp.MustCompile(`msg=listening .*address=(\S+)\s`)

// serveGateway runs for as long as do, whose context ends if serve does.
func (s *site) serveGateway(ctx context.Context, settings []string, do func(ctx context.Context, url string) error) (served, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var beside sync.WaitGroup
	var failure error
	run, err := s.runLogged(s.Command(ctx, s.Program, "serve", "--listen", "127.0.0.1:0"), settings, func(logPath string) {
		beside.Go(func() {
			defer stop()
			var address [][]byte
			failure = await(ctx, "the gateway to listen", func() (bool, error) {
				log, err := os.ReadFile(logPath)
				address = listening.FindSubmatch(log)
				return address != nil, err
			})
			if failure == nil {
				failure = do(ctx, "http://"+string(address[1]))
			}
		})
	})
	stop()
	beside.Wait()
	return run, errors.Join(err, failure)
}

// runLogged fails on any warning, since the figures would be those of a retry. starting may be nil.
func (s *site) runLogged(cmd *exec.Cmd, settings []string, starting func(logPath string)) (served, error) {
	// A file, so that reading the log takes no CPU from the run.
	log, err := os.CreateTemp("", "serve-*.log")
	if err != nil {
		return served{}, err
	}
	defer func() { _, _ = log.Close(), os.Remove(log.Name()) }()

	cmd.Env = append(append(cmd.Env, settings...), "DRUMBEAT_TEST_CPU_PROFILE="+s.cpuProfile)
	cmd.Stdout, cmd.Stderr = log, log
	if starting != nil {
		starting(log.Name())
	}
	exit := cmd.Run()
	text, err := os.ReadFile(log.Name())
	if err != nil {
		return served{}, err
	}
	if exit != nil && !errors.Is(exit, context.DeadlineExceeded) && !errors.Is(exit, context.Canceled) {
		return served{}, fmt.Errorf("serve: %w\n%s", exit, text[max(len(text)-2000, 0):])
	}
	result := served{process: cmd.ProcessState}
	for line := range strings.Lines(string(text)) {
		fields := logLine{}
		for _, match := range logField.FindAllStringSubmatch(line, -1) {
			fields[match[1]] = match[2] + match[3]
		}
		// Without Slack, even a run's report is logged as a warning.
		if fields["level"] == "WARN" && fields["msg"] != "notice" || fields["level"] == "ERROR" {
			return served{}, fmt.Errorf("serve logged: %s", line)
		}
		result.log = append(result.log, fields)
	}
	return result, nil
}

// lastField reads a field of the last line with the given message.
func lastField[T any](s served, message, field string, parse func(string) (T, error)) (value T, err error) {
	text := ""
	for _, line := range s.log {
		if line["msg"] == message {
			text = line[field]
		}
	}
	if value, err = parse(text); err != nil {
		err = fmt.Errorf("read %s from serve's %q line: %w", field, message, err)
	}
	return value, err
}

func parseTime(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) }

func parseNumber(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

// firstTick is when the scheduler started the ledger's first run, by serve's clock.
func (s *site) firstTick(ctx context.Context) (at time.Time, err error) {
	err = s.DB.QueryRow(ctx, `SELECT min(started_at) FROM drumbeat.run_status`).Scan(&at)
	return at, err
}

// buildWithProfiler builds a binary whose serve writes a CPU profile, which a release cannot.
func buildWithProfiler(ctx context.Context) (program string, remove func(), err error) {
	dir, err := os.MkdirTemp("", "drumbeat-profile-")
	if err != nil {
		return "", nil, err
	}
	program, remove = filepath.Join(dir, "drumbeat"), func() { _ = os.RemoveAll(dir) }
	if output, err := exec.CommandContext(ctx, "go", "build", "-tags", "profile", "-o", program, "./apps/drumbeat").CombinedOutput(); err != nil {
		remove()
		return "", nil, fmt.Errorf("build with the profiler: %w\n%s", err, output)
	}
	return program, remove, nil
}
