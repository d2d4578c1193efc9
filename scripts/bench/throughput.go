package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/internal/scratch"
)

// cost is what it took to mail everyone once.
type cost struct {
	took, snapshot                           time.Duration
	process                                  *os.ProcessState
	server                                   serverCost
	redis                                    redisCost
	sinkCPU                                  time.Duration
	allocations, allocatedBytes, ledgerBytes float64
	slowestStatements                        []string
}

type round struct{ floor, drumbeat cost }

func (r round) ratio() float64 { return r.drumbeat.took.Seconds() / r.floor.took.Seconds() }

func measureThroughput(ctx context.Context, o options) error {
	return withSite(ctx, o, func(s *site) error {
		server, err := s.describeServer(ctx)
		if err != nil {
			return err
		}
		say("%s; %d cores, %s/%s; concurrency %d", server, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, o.concurrency)
		say("Drumbeat must leave out %d who are suppressed and %d who opted out; the floor mails them too",
			len(s.chosen(o.suppressed, o.users, 1)), len(s.chosen(o.optOuts, o.users, 1)))
		rounds := make([]round, o.repeat)
		for i := range rounds {
			r := &rounds[i]
			if r.floor, err = s.measureFloor(ctx); err != nil {
				return fmt.Errorf("the floor: %w", err)
			}
			if r.drumbeat, err = s.measureServe(ctx); err != nil {
				return err
			}
			say("Round %d: floor %.2f s, Drumbeat %.2f s, %.2fx; everyone arrived exactly once",
				i+1, r.floor.took.Seconds(), r.drumbeat.took.Seconds(), r.ratio())
		}
		slices.SortFunc(rounds, func(a, b round) int { return cmp.Compare(a.ratio(), b.ratio()) })
		rounds[len(rounds)/2].print(float64(o.users))
		return nil
	})
}

// measure fills in what PostgreSQL, Redis and the sink spent on do.
func (s *site) measure(ctx context.Context, c *cost, do func() error) (err error) {
	// Earlier writes must not reach the disk during this run.
	if err := s.exec(ctx, `CHECKPOINT`); err != nil {
		return err
	}
	redisBefore, err := s.redisTotals(ctx)
	if err != nil {
		return err
	}
	c.server, err = s.onServer(ctx, func() error {
		before := ownCPU()
		defer func() { c.sinkCPU = ownCPU() - before }()
		return do()
	})
	redisAfter, redisErr := s.redisTotals(ctx)
	c.redis = redisCost{redisAfter.cpuSeconds - redisBefore.cpuSeconds, redisAfter.bytes - redisBefore.bytes}
	return errors.Join(err, redisErr)
}

func (s *site) measureFloor(ctx context.Context) (c cost, err error) {
	self, err := os.Executable()
	if err != nil {
		return c, err
	}
	s.sink.expect(s.users)
	err = s.measure(ctx, &c, func() error {
		cmd := s.Command(ctx, self, floorCommand)
		cmd.Stderr = os.Stderr
		output, err := cmd.Output()
		if c.process = cmd.ProcessState; err == nil {
			_, err = fmt.Sscan(string(output), &c.took, &c.allocations, &c.allocatedBytes)
		}
		return err
	})
	if err == nil {
		_, err = s.sink.check()
	}
	return c, err
}

func (s *site) measureServe(ctx context.Context) (c cost, err error) {
	if err := s.prepare(ctx, s.users, everyone); err != nil {
		return c, err
	}
	emptyLedger, err := s.ledgerBytes(ctx)
	if err != nil {
		return c, err
	}
	var run served
	err = s.measure(ctx, &c, func() (err error) {
		run, err = s.serve(ctx, "DRUMBEAT_PACE=off")
		return err
	})
	if err != nil {
		return c, err
	}
	var tick, done time.Time
	var errs [8]error
	if !math.IsNaN(c.server.statements) {
		c.slowestStatements, errs[0] = s.slowestStatements(ctx)
	}
	errs[1] = s.checkSent(ctx)
	tick, errs[2] = s.firstTick(ctx)
	done, errs[3] = lastField(run, "run finished", "time", parseTime)
	c.snapshot, errs[4] = lastField(run, "snapshot stored", "took", time.ParseDuration)
	c.allocations, errs[5] = lastField(run, "stopped", "allocations", parseNumber)
	c.allocatedBytes, errs[6] = lastField(run, "stopped", "allocated_bytes", parseNumber)
	c.ledgerBytes, errs[7] = s.ledgerBytes(ctx)
	c.took, c.process, c.ledgerBytes = done.Sub(tick), run.process, c.ledgerBytes-emptyLedger
	return c, errors.Join(errs[:]...)
}

func (r round) print(people float64) {
	batches := math.Ceil(people / callSize)
	row := func(label, format string, figure func(cost) float64) {
		line := fmt.Sprintf("%-38s", label)
		for _, c := range []cost{r.floor, r.drumbeat} {
			cell := "n/a"
			if value := figure(c); !math.IsNaN(value) {
				cell = scratch.Sprintf(format, value)
			}
			line += fmt.Sprintf("%12s", cell)
		}
		fmt.Println(line)
	}
	fmt.Printf("\n%50s%12s\n", "floor", "Drumbeat")
	row("Recipients a second", "%.0f", func(c cost) float64 { return people / c.took.Seconds() })
	row("Time from the tick to done, s", "%.2f", func(c cost) float64 { return c.took.Seconds() })
	row("  as a multiple of the floor's", "%.2f", func(c cost) float64 { return c.took.Seconds() / r.floor.took.Seconds() })
	row("  snapshot, s", "%.2f", func(c cost) float64 { return c.snapshot.Seconds() })
	row("  snapshot, %", "%.0f", func(c cost) float64 { return 100 * c.snapshot.Seconds() / c.took.Seconds() })
	row("CPU a recipient, process, µs", "%.2f", func(c cost) float64 {
		return float64((c.process.UserTime() + c.process.SystemTime()).Microseconds()) / people
	})
	row("CPU a recipient, PostgreSQL, µs", "%.2f", func(c cost) float64 { return 1e6 * c.server.cpuSeconds / people })
	row("CPU a recipient, sink, µs", "%.2f", func(c cost) float64 { return float64(c.sinkCPU.Microseconds()) / people })
	row("Allocations a recipient", "%.2f", func(c cost) float64 { return c.allocations / people })
	row("Bytes allocated a recipient", "%.0f", func(c cost) float64 { return c.allocatedBytes / people })
	row("Peak memory, MB", "%.0f", func(c cost) float64 { return peakBytes(c.process) / 1e6 })
	row("Statements a batch", "%.1f", func(c cost) float64 { return c.server.statements / batches })
	row("Commits that write, a batch", "%.2f", func(c cost) float64 { return c.server.commits / batches })
	row("Ledger bytes a recipient", "%.1f", func(c cost) float64 { return c.ledgerBytes / people })
	row("WAL bytes a recipient", "%.1f", func(c cost) float64 { return c.server.walBytes / people })
	if redis := r.drumbeat.redis; !math.IsNaN(redis.bytes) {
		say("Redis: %.2f µs of CPU a recipient, and %.0f bytes of memory a person with one message", 1e6*redis.cpuSeconds/people, redis.bytes/people)
	}
	if len(r.drumbeat.slowestStatements) > 0 {
		fmt.Println("\nPostgreSQL's time in execution, without planning or commits:")
	}
	for _, statement := range r.drumbeat.slowestStatements {
		fmt.Println(statement)
	}
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// peakBytes is an upper bound: Linux starts a child's peak at its parent's, and this program's is near the floor's.
func peakBytes(process *os.ProcessState) float64 {
	peak := float64(process.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak * 1024
}
