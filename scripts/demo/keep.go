package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/internal/scratch"
)

//go:embed keep.sql
var keepSQL string

// keepUp serves the console beside a slow send, until ctx ends.
func keepUp(ctx context.Context, site *scratch.Site, box *scratch.Sandbox) error {
	key, err := site.Drumbeat(ctx, "keys", "create", "demo", "--role", "operator")
	if err != nil {
		return err
	}
	if _, err := site.DB.Exec(ctx, keepSQL); err != nil {
		return err
	}
	// The links need the port before serve has it.
	spare, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := spare.Addr().String()
	if err := spare.Close(); err != nil {
		return err
	}
	serve := site.Command(ctx, site.Program, "serve", "--listen", address)
	serve.Env = append(serve.Env, "DRUMBEAT_PUBLIC_URL=http://"+address, "DRUMBEAT_LOG_LEVEL=error")
	var log bytes.Buffer
	serve.Stderr = &log
	if err := serve.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- serve.Wait() }()
	for shown := false; ; {
		select {
		case err := <-exited:
			if ctx.Err() != nil || err == nil {
				return nil //nolint:nilerr // Ctrl-C is how it ends
			}
			return errors.Join(fmt.Errorf("drumbeat serve: %w", err), errors.New(log.String()))
		case <-time.After(lookEvery):
		}
		if !shown && listens(ctx, address) {
			shown = true
			heading("The console is up, and a slow campaign is going out")
			show(fmt.Sprintf("Open:     http://%s/console/\nKey:      %s\nThe mail: %s\n\nCtrl-C ends it, and removes everything.", address, strings.TrimSpace(key), box.URL))
		}
	}
}

func listens(ctx context.Context, address string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	return err == nil && conn.Close() == nil
}
