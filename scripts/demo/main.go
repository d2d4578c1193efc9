// Demo sends one campaign to the sandbox with the real binary. Run it with make demo.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	campaign = "new-terms"
	// Five times the default, so that the send takes ten seconds.
	pace = "1000/1s"
	// These follow from users.sql.
	people, reachable = 10_000, 9_800
	sampleAddress     = "zoe.o'hara1@example.org"
)

var (
	//go:embed users.sql
	usersSQL string
	//go:embed setup.sql
	setupSQL string
	//go:embed campaign.sql
	campaignSQL string
)

var english = message.NewPrinter(language.English) // for the commas in numbers

func main() {
	keep := flag.Bool("keep", false, "stay up afterwards, and serve the console")
	flag.Parse()
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: demo [-keep] PATH-OF-DRUMBEAT, with the sandbox beside it; or run: make demo")
		os.Exit(2)
	}
	servers.Main("demo", func(t *servers.Script) { run(t, flag.Arg(0), *keep) }, syscall.SIGPIPE)
}

func run(t *servers.Script, program string, keep bool) {
	program = servers.Must(filepath.Abs(program))
	site := servers.NewSite(t, program)
	box := servers.StartSandbox(t, filepath.Join(filepath.Dir(program), "sandbox"), "--latency", "100ms")
	site.Set(box.Settings...)

	heading("A scratch database has %d users, and some of their rows are messy", people)
	site.Exec(usersSQL)
	show("$ drumbeat migrate\n" + site.Drumbeat.Run(t, "migrate") + "\n" + setupSQL)
	site.Exec(setupSQL)
	heading("A campaign is a row")
	show(campaignSQL)
	site.Exec(campaignSQL)

	heading("Drumbeat sends it to the sandbox, a stand-in for Mailgun and Slack at %s", box.URL)
	send(site)
	showArrivals(t, box)
	verify(site, box)
	heading("Checked against the sandbox")
	show(english.Sprintf("%d people got exactly one message, with their own name. Each of the other %d has a reason.", reachable, people-reachable))
	if keep {
		serveConsole(site, box)
	}
}

func heading(format string, args ...any) {
	text := english.Sprintf(format, args...)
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
