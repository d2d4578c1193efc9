// Demo sends one campaign to the sandbox with the real binary. Run it with make demo.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/internal/scratch"
)

const (
	campaign = "new-terms"
	// Five times the default, so that the send takes ten seconds.
	pace = "1000/1s"
	// These follow from users.sql.
	people, reachable = 10_000, 9_800
	sampleAddress     = "zoe.o'hara1@example.org"

	timeout = 3 * time.Minute
)

var (
	//go:embed users.sql
	usersSQL string
	//go:embed setup.sql
	setupSQL string
	//go:embed campaign.sql
	campaignSQL string
)

func main() {
	keep := flag.Bool("keep", false, "stay up afterwards, and serve the console")
	if flag.Parse(); flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: demo [-keep] PATH-OF-DRUMBEAT, with the sandbox beside it; or run: make demo")
		os.Exit(2)
	}
	// SIGPIPE too, so that a reader which leaves early, such as head, does not prevent the clean-up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, flag.Arg(0), *keep)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, program string, keep bool) (err error) {
	program, err = filepath.Abs(program)
	if err != nil {
		return err
	}
	site, err := scratch.New(ctx, "demo", program)
	if err != nil {
		return err
	}
	var checked bool
	defer func() {
		if ctx.Err() != nil && !checked {
			err = errors.New("interrupted")
		}
		err = errors.Join(err, site.Drop())
	}()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	box, err := site.StartSandbox(ctx, filepath.Join(filepath.Dir(program), "sandbox"), "DRUMBEAT_SLACK_WEBHOOK_URL", "--latency", "100ms")
	if err != nil {
		return err
	}
	defer box.Stop()
	site.Settings = append(site.Settings, box.Settings...)

	if err := setUp(limited, site); err != nil {
		return err
	}
	heading("Drumbeat sends it to the sandbox, a stand-in for Mailgun and Slack at %s", box.URL)
	if err := send(limited, site); err != nil {
		return err
	}
	if err := showArrivals(limited, box); err != nil {
		return err
	}
	if err := verify(limited, site, box); err != nil {
		return err
	}
	heading("Checked against the sandbox")
	show(scratch.Sprintf("%d people got exactly one message, with their own name. Each of the other %d has a reason.", reachable, people-reachable))
	if checked = true; keep {
		return keepUp(ctx, site, box)
	}
	return nil
}

func setUp(ctx context.Context, site *scratch.Site) error {
	heading("A scratch database has %d users, and some of their rows are messy", people)
	if _, err := site.DB.Exec(ctx, usersSQL); err != nil {
		return fmt.Errorf("seed the users: %w", err)
	}
	migrated, err := site.Drumbeat(ctx, "migrate")
	if err != nil {
		return err
	}
	show("$ drumbeat migrate\n" + migrated + "\n" + setupSQL)
	if _, err := site.DB.Exec(ctx, setupSQL); err != nil {
		return err
	}
	heading("A campaign is a row")
	show(campaignSQL)
	_, err = site.DB.Exec(ctx, campaignSQL)
	return err
}

func heading(format string, args ...any) {
	text := scratch.Sprintf(format, args...)
	if onTerminal() && os.Getenv("NO_COLOR") == "" {
		text = "\x1b[1m" + text + "\x1b[0m"
	}
	fmt.Printf("\n%s\n\n", text)
}

func show(text string) {
	for line := range strings.Lines(text) {
		fmt.Println(strings.TrimRight("    "+line, " \n"))
	}
}
