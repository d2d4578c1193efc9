package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/term"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const barWidth = 20

func onTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb" }

// send runs serve and shows its progress: one changing line on a terminal, and a line for each call in a pipe.
func send(site *servers.Site) {
	show("$ DRUMBEAT_PACE=" + pace + " drumbeat serve --until-idle")
	serve := site.Drumbeat.With("DRUMBEAT_PACE="+pace).Start(site, "serve", "--until-idle")
	var shown progress
	finished := servers.Poll(site.Context(), 100*time.Millisecond, 3*time.Minute, func() bool {
		exited := serve.Exited() // first, so that the last reading follows the exit
		now := readProgress(site)
		if now.audience == 0 || now.sent == shown.sent && now.state == shown.state {
			return exited
		}
		shown = now
		if onTerminal() {
			fmt.Print("\r\x1b[K    ", now)
		} else {
			show(now.String())
		}
		return exited
	})
	if onTerminal() {
		fmt.Println()
	}
	if !finished {
		site.Fatalf("gave up waiting for %v", serve)
	}
	serve.Wait()
}

type progress struct {
	state                            string
	audience, sent, skipped, pending int
}

// readProgress returns the zero value until the run has started.
func readProgress(site *servers.Site) (p progress) {
	err := site.DB.QueryRow(site.Context(), `SELECT state, audience, sent, skipped, pending FROM drumbeat.run_status`).
		Scan(&p.state, &p.audience, &p.sent, &p.skipped, &p.pending)
	if !errors.Is(err, pgx.ErrNoRows) {
		site.Check(err)
	}
	return p
}

func (p progress) String() string {
	full := barWidth * (p.audience - p.pending) / p.audience
	return english.Sprintf("[%s%s] %5d sent %4d skipped %6d pending  %s",
		strings.Repeat("#", full), strings.Repeat("-", barWidth-full), p.sent, p.skipped, p.pending, p.state)
}
