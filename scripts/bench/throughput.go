package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// cost is what it took to mail everyone once.
type cost struct {
	usage

	took, snapshot                           time.Duration
	process                                  *os.ProcessState
	allocations, allocatedBytes, ledgerBytes float64
}

// round has no release unless there is one to compare with.
type round struct{ floor, release, drumbeat cost }

func (r round) ratio() float64 { return r.drumbeat.took.Seconds() / r.floor.took.Seconds() }

const describeServerSQL = `
	SELECT 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1) || ', ' || string_agg(name || ' ' || current_setting(name), ', ')
	FROM unnest('{fsync,synchronous_commit,shared_buffers,work_mem}'::text[]) name`

func measureThroughput(t *servers.Script, o options) {
	s := seededSite(t, o)
	say("%s; %d cores, %s/%s; concurrency %d", servers.Value[string](s.Site, describeServerSQL), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, o.concurrency)
	say("Drumbeat must leave out %d who are suppressed and %d who opted out; the floor mails them too",
		len(s.chosen(o.suppressed, o.users, 1)), len(s.chosen(o.optOuts, o.users, 1)))
	var rounds []round
	for i := range o.repeat {
		r := round{floor: s.measureFloor()}
		s.asRelease(func() { r.release = s.measureServe() })
		r.drumbeat = s.measureServe()
		say("Round %d: floor %.2f s, Drumbeat %.2f s, %.2fx; everyone arrived exactly once",
			i+1, r.floor.took.Seconds(), r.drumbeat.took.Seconds(), r.ratio())
		rounds = append(rounds, r)
	}
	slices.SortFunc(rounds, func(a, b round) int { return cmp.Compare(a.ratio(), b.ratio()) })
	rounds[len(rounds)/2].print(float64(o.users))
}

func (s *site) measureFloor() (c cost) {
	s.sink.expect(expected{people: s.users})
	s.checkpoint()
	c.usage = s.measure(func() {
		floor := servers.Program{Path: servers.Must(os.Executable()), Env: s.Drumbeat.Env}.Start(s, floorCommand)
		floor.Wait()
		c.process = floor.Cmd.ProcessState
		servers.Must(fmt.Sscan(floor.Log(), &c.took, &c.allocations, &c.allocatedBytes))
	})
	servers.Must(s.sink.check())
	return c
}

func (s *site) measureServe() cost {
	s.prepare(s.users, everyone)
	emptyLedger := s.ledgerBytes()
	s.checkpoint()
	var run served
	spent := s.measure(func() { run = s.serveUntilIdle("DRUMBEAT_PACE=off") })
	s.checkSent()
	stopped := s.lastLine(run, "stopped")
	return cost{
		usage: spent, process: run.process, ledgerBytes: s.ledgerBytes() - emptyLedger,
		took:        s.lastLine(run, "run finished").at().Sub(s.firstTick()),
		snapshot:    s.lastLine(run, "snapshot stored").took(),
		allocations: number(stopped["allocations"]), allocatedBytes: number(stopped["allocated_bytes"]),
	}
}

func (r round) print(people float64) {
	batches := math.Ceil(people / callSize)
	row := func(label, format string, figure func(cost) float64) {
		line := fmt.Sprintf("%-38s", label)
		for _, c := range []cost{r.floor, r.release, r.drumbeat} {
			cell := "n/a"
			if c.process != nil && !math.IsNaN(figure(c)) {
				cell = english.Sprintf(format, figure(c))
			}
			line += fmt.Sprintf("%12s", cell)
		}
		fmt.Println(line)
	}
	fmt.Printf("\n%50s%12s%12s\n", "floor", "release", "Drumbeat")
	row("Recipients a second", "%.0f", func(c cost) float64 { return people / c.took.Seconds() })
	row("Time from the tick to done, s", "%.2f", func(c cost) float64 { return c.took.Seconds() })
	row("  as a multiple of the floor's", "%.2f", func(c cost) float64 { return c.took.Seconds() / r.floor.took.Seconds() })
	row("  snapshot, s", "%.2f", func(c cost) float64 { return c.snapshot.Seconds() })
	row("  snapshot, %", "%.0f", func(c cost) float64 { return 100 * c.snapshot.Seconds() / c.took.Seconds() })
	row("CPU a recipient, process, µs", "%.2f", func(c cost) float64 { return 1e6 * cpuSeconds(c.process) / people })
	row("CPU a recipient, PostgreSQL, µs", "%.2f", func(c cost) float64 { return 1e6 * c.postgresCPU / people })
	row("  as a multiple of the release's", "%.2f", func(c cost) float64 { return c.postgresCPU / cmp.Or(r.release.postgresCPU, math.NaN()) })
	row("CPU a recipient, sink, µs", "%.2f", func(c cost) float64 { return 1e6 * c.ownCPU / people })
	row("Allocations a recipient", "%.2f", func(c cost) float64 { return c.allocations / people })
	row("Bytes allocated a recipient", "%.0f", func(c cost) float64 { return c.allocatedBytes / people })
	row("Peak memory, MB", "%.0f", func(c cost) float64 { return peakMB(c.process) })
	row("Statements a batch", "%.1f", func(c cost) float64 { return c.statements / batches })
	row("Commits that write, a batch", "%.2f", func(c cost) float64 { return c.commits / batches })
	row("Ledger bytes a recipient", "%.1f", func(c cost) float64 { return c.ledgerBytes / people })
	row("WAL bytes a recipient", "%.1f", func(c cost) float64 { return c.walBytes / people })
	if c := r.drumbeat; !math.IsNaN(c.redisBytes) {
		say("Redis: %.2f µs of CPU a recipient, and %.0f bytes of memory a person with one message", 1e6*c.redisCPU/people, c.redisBytes/people)
	}
	r.drumbeat.printSlowest("\n")
}
