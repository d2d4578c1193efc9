package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const help = `usage: make bench BENCHFLAGS='[flags]'

Scenarios:
  throughput  the whole pipeline with the pace off, against the floor
  pace        the rate as a share of the pace: 1000/5s, then 10000/s at concurrency 4
  many        campaigns of 10 people, all due together, at the default pace
  idle        status and a tick beside a large ledger, and drumbeat.history()
  rest        the statements of a serve that has no work, and how soon it starts a new campaign
  startup     how long the command and each Lambda take to start, and the size of each zip
  events      signed webhooks at a steady rate beside a run, and then flat out
  push        a push campaign to the sandbox at concurrency 1: with the pace off, then at 1000/s
  api         single messages at a steady rate beside bulk email: at 10000/s, then with the pace off
  notify      calls of drumbeat.notify at a steady rate, and their time to the provider
  console     each page of the console beside 10,000 runs and one of 20 million, which is up to 200 copies of -users people
  crawl       drumbeat crawl over 200 hosts, as a share of what politeness allows
  frontier    a crawl with a million URLs waiting, from pages and then from sitemaps, and after a kill
  variables   memory, with 100 variables for each person: of 200 bytes, then of 1 KB
  callsize    the bytes that a person adds to a marketing call with 10 variables
  newsletter  60 KB with a condition, a loop of five and three languages, against the same without Liquid
  smtp        the rate over SMTP against the release: 2 KB, 40 KB to a quarter of -users, and 20 ms away to a fortieth
  sequence    memory and the ledger's growth for a step behind a run, and then a tick beside 100 steps
  experiment  the same for a run with variants, a test, a holdout and a goal
  runs        PostgreSQL's CPU for a call, with 500 runs in progress and then 5,000
  backlog     memory, and a fresh code's delay, with 100,000 single messages pending

These run under serve and then in the model of AWS, or on one -platform:
  retries     how much longer a run takes when 1% of its calls fail once
  slow        how much longer than its calls a run takes, with the pace off and 1 s a call
  languages   the share of the pace with 30 languages
  zones       the same over 48 time zones with quiet hours, among those who are due

Flags:
`

type options struct {
	program, sandbox, scenario, ids, pace, cpuProfile string
	platform, model, release                          string
	users, concurrency, repeat, campaigns, runs       int
	suppressed, optOuts, rate, batchSize, processes   int
	marketing, capped                                 bool
	latency, duration, delay                          time.Duration
	// given names the flags on the command line.
	given map[string]bool
}

// A scenario has its own defaults for some flags.
var scenarios = map[string]struct {
	measure  func(*servers.Script, options)
	defaults map[string]string
}{
	"throughput": {measureThroughput, nil},
	"pace":       {measurePace, map[string]string{"latency": "300ms"}},
	"many":       {measureMany, nil},
	"idle":       {measureIdle, nil},
	"rest":       {measureRest, map[string]string{"suppressed": "0"}},
	"startup":    {measureStartUp, nil},
	"events":     {measureEvents, map[string]string{"duration": "20s"}},
	"push":       {measurePush, map[string]string{"latency": "50ms", "users": "15000"}},
	"notify":     {measureNotify, map[string]string{"duration": "10s", "rate": "100", "suppressed": "0"}},
	"api":        {measureAPI, map[string]string{"duration": "20s", "rate": "100", "users": "500000"}},
	"console":    {measureConsole, map[string]string{"users": "100000", "suppressed": "0"}},
	"crawl":      {measureCrawl, map[string]string{"latency": "50ms"}},
	"frontier":   {measureFrontier, map[string]string{"latency": "50ms", "duration": "15s"}},
	"variables":  {measureVariables, map[string]string{"users": "5000", "suppressed": "0"}},
	"callsize":   {measureCallSize, map[string]string{"users": "5000", "suppressed": "0", "marketing": "true"}},
	"newsletter": {measureNewsletter, map[string]string{"users": "300000", "suppressed": "0", "repeat": "3"}},
	"smtp":       {measureSMTP, map[string]string{"users": "40000", "suppressed": "0"}},
	"sequence":   {measureSequence, map[string]string{"suppressed": "0"}},
	"experiment": {measureExperiment, map[string]string{"suppressed": "0"}},
	"runs":       {measureRuns, map[string]string{"duration": "10s", "suppressed": "0"}},
	"backlog":    {measureBacklog, map[string]string{"latency": "2s", "duration": "20s", "users": "100000", "suppressed": "0"}},
	"retries":    {onPlatforms(measureRetries), map[string]string{"latency": "300ms", "users": "50000", "suppressed": "0"}},
	"slow":       {onPlatforms(measureSlowProvider), map[string]string{"latency": "1s", "duration": "30s", "users": "250000", "suppressed": "0"}},
	"languages":  {onPlatforms(measureLanguages), map[string]string{"latency": "300ms", "duration": "30s", "users": "500000", "suppressed": "0"}},
	"zones":      {onPlatforms(measureZones), map[string]string{"latency": "300ms", "duration": "30s", "users": "500000", "suppressed": "0"}},
}

func main() { servers.Main("bench", run) }

func run(t *servers.Script) {
	if len(os.Args) == 2 && os.Args[1] == floorCommand {
		runFloor(t)
		return
	}
	o := parseFlags(t)
	o.validate(t)
	if o.cpuProfile != "" {
		// A release cannot write a profile.
		o.program = filepath.Join(servers.TempDir(t), "drumbeat")
		servers.Program{Path: "go"}.Run(t, "build", "-tags", "profile", "-o", o.program, "./apps/drumbeat")
	}
	scenarios[o.scenario].measure(t, o)
}

func parseFlags(t *servers.Script) options {
	o := options{given: map[string]bool{}}
	flag.StringVar(&o.program, "drumbeat", "build/drumbeat", "`path` of the binary")
	flag.StringVar(&o.release, "release", "", "`path` of an earlier binary, for the scenarios that compare with one; empty for no comparison")
	flag.StringVar(&o.sandbox, "sandbox", "build/sandbox", "push: `path` of the sandbox")
	flag.StringVar(&o.scenario, "scenario", "throughput", "one of those above")
	flag.StringVar(&o.platform, "platform", "", "serve or aws; without it, both")
	flag.StringVar(&o.model, "model", "", "`path` of the model of AWS; without it, one is built")
	flag.IntVar(&o.users, "users", 1_000_000, "people in a run; without it, push takes 15,000, console and backlog 100,000, api, languages and zones 500,000, "+
		"newsletter 300,000, smtp 40,000, variables 5,000, retries 50,000 and slow 250,000; idle's unfinished run has 20 times as many")
	flag.StringVar(&o.ids, "ids", "int", "kind of user ID: int, uuid or text; without it, idle takes int and then uuid")
	flag.IntVar(&o.concurrency, "concurrency", 1, "DRUMBEAT_CONCURRENCY; the floor always makes one call at a time")
	flag.IntVar(&o.repeat, "repeat", 1, "throughput, newsletter, smtp: rounds, of which the one with the median ratio is reported")
	flag.StringVar(&o.pace, "pace", "1000/5s", "pace, api, languages, zones: DRUMBEAT_PACE")
	flag.DurationVar(&o.duration, "duration", time.Minute, "how long to go on for, where the people do not decide that; without it, "+
		"slow, languages and zones take 30s under serve, events, api and backlog 20s, frontier 15s, and runs 10s")
	flag.DurationVar(&o.latency, "latency", 0, "how long the sink takes to answer "+
		"(default 2s for backlog, 1s for slow, 300ms for pace, retries, languages and zones, 50ms for push, crawl and frontier, otherwise 0)")
	flag.IntVar(&o.batchSize, "batch", 1000, "console: DRUMBEAT_BATCH_SIZE; 100 gives the run 200,000 rows")
	flag.IntVar(&o.campaigns, "campaigns", 500, "many, runs: campaigns")
	flag.IntVar(&o.runs, "runs", 100, "idle: finished runs of -users people; there are also 100 times as many of 10 people, as there are small ones for console")
	flag.IntVar(&o.suppressed, "suppressed", 200_000, "suppressed addresses; throughput's audience has 1% of them, up to 1% of itself")
	flag.BoolVar(&o.marketing, "marketing", false, "add unsubscribe links and 200,000 opt-outs, of whom the audience has the same share")
	flag.BoolVar(&o.capped, "cap", false, "-marketing, and a frequency cap on a Redis that this starts")
	flag.IntVar(&o.rate, "rate", 2000, "events, api, notify: posts or calls a second; without it, the last two take 100")
	flag.IntVar(&o.processes, "processes", 1, "crawl: processes that share it")
	flag.DurationVar(&o.delay, "delay", time.Second, "crawl, frontier: DRUMBEAT_CRAWL_DELAY")
	flag.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile of the last serve to this `file`; builds its own binary")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, help)
		flag.PrintDefaults()
	}
	flag.Parse()
	flag.Visit(func(f *flag.Flag) { o.given[f.Name] = true })
	for name, value := range scenarios[o.scenario].defaults {
		if !o.given[name] {
			t.Check(flag.Set(name, value))
		}
	}
	o.marketing = o.marketing || o.capped
	if o.marketing {
		o.optOuts = 200_000
	}
	return o
}

func (o options) validate(t *servers.Script) {
	switch {
	case flag.NArg() > 0:
		t.Fatalf("%q is not a flag; see -help", flag.Arg(0))
	case scenarios[o.scenario].measure == nil:
		t.Fatalf("-scenario %q is none of those that -help lists", o.scenario)
	case o.platform != "" && o.platform != underServe && o.platform != onAWS:
		t.Fatalf("-platform %q is not serve or aws", o.platform)
	case idKinds[o.ids] == idKind{}:
		t.Fatalf("-ids %q is not int, uuid or text", o.ids)
	case min(o.users, o.concurrency, o.repeat, o.campaigns, o.runs, o.rate, o.processes) < 1:
		t.Fatalf("-users, -concurrency, -repeat, -campaigns, -runs, -rate and -processes must each be at least 1")
	case o.suppressed < 0:
		t.Fatalf("-suppressed must be 0 or more")
	case o.cpuProfile != "" && (o.scenario == "crawl" || o.scenario == "frontier"):
		t.Fatalf("-cpuprofile is of serve, which -scenario %s does not run", o.scenario)
	}
}
