package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// withWeb calls do with a migrated site whose crawler may reach a new web. Its other settings are the defaults.
func withWeb(ctx context.Context, o options, c content, do func(*site, *web) error) error {
	return withEmptySite(ctx, o, func(s *site) error {
		w, err := startWeb(ctx, o.latency, c)
		if err != nil {
			return err
		}
		defer w.close()
		s.Settings = append(s.Settings, "DRUMBEAT_CRAWL_ALLOW=127.0.0.0/8", "DRUMBEAT_CRAWL_DELAY="+o.delay.String())
		if err := s.emptyLedger(ctx); err != nil {
			return err
		}
		return do(s, w)
	})
}

// crawler is a process of drumbeat crawl. Its fields are to be read once it has exited.
type crawler struct {
	cmd    *exec.Cmd
	exited chan struct{}
	listed lineCount
	notes  bytes.Buffer
}

type lineCount int

func (n *lineCount) Write(text []byte) (int, error) {
	*n += lineCount(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

// startCrawler leaves the caller to kill it.
func (s *site) startCrawler(ctx context.Context, args []string) (*crawler, error) {
	c := &crawler{exited: make(chan struct{})}
	c.cmd = s.Command(ctx, s.Program, append([]string{"crawl", "--json", "--max-pages", "10000000"}, args...)...)
	c.cmd.Stdout, c.cmd.Stderr = &c.listed, &c.notes
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = c.cmd.Wait() // ProcessState has it
		close(c.exited)
	}()
	return c, nil
}

func (c *crawler) kill() {
	_ = c.cmd.Process.Kill() // it may have ended
	<-c.exited
}

func (c *crawler) failure() error {
	return fmt.Errorf("drumbeat crawl ended with %v, and had listed %d pages: %s", c.cmd.ProcessState, c.listed, &c.notes)
}

// runUntil fails if the process ends first.
func (c *crawler) runUntil(what string, ready func() (bool, error)) error {
	const patience = 10 * time.Minute
	for giveUp := time.After(patience); ; {
		select {
		case <-c.exited:
			return c.failure()
		case <-giveUp:
			return fmt.Errorf("waited %v for %s", patience, what)
		case <-time.After(100 * time.Millisecond):
			if ok, err := ready(); ok || err != nil {
				return err
			}
		}
	}
}

func (c *crawler) runFor(d time.Duration) error {
	select {
	case <-c.exited:
		return c.failure()
	case <-time.After(d):
		return nil
	}
}

func (c *crawler) cost() string {
	state := c.cmd.ProcessState
	return fmt.Sprintf("peak memory %.0f MB, CPU %.1f s", peakBytes(state)/1e6, (state.UserTime() + state.SystemTime()).Seconds())
}

// machineLoad is the average over the last minute, on Linux.
func machineLoad() string {
	averages, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return "unknown"
	}
	minute, _, _ := strings.Cut(string(averages), " ")
	return minute
}
