package simulation

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// defaultSeeds exercise every feature. Those with a canary do not repeat exactly, so the rest cover all else without them.
// When a feature has no effect, run more seeds with -v, which prints what each has counted, and choose again.
var defaultSeeds = []int{1, 2, 13, 18, 30, 61, 66, 68, 69, 71, 80}

var seedCount = flag.Int("seeds", 0, "run so many seeds from 1, in place of the default ones")

func seedsToRun() (seeds []int) {
	if seed, err := strconv.Atoi(os.Getenv("SEED")); err == nil {
		return []int{seed}
	} else if *seedCount == 0 {
		return defaultSeeds
	}
	for seed := range *seedCount {
		seeds = append(seeds, seed+1)
	}
	return seeds
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	const mostFailures = 20
	var failures atomic.Int32
	var mu sync.Mutex
	ran, counts := 0, map[string]int{}
	t.Run("seeds", func(t *testing.T) {
		for _, seed := range seedsToRun() {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				if failures.Load() >= mostFailures {
					t.Skip("enough other seeds have failed")
				}
				w := simulate(t, seed)
				if w.failure != "" {
					failures.Add(1)
					t.Fatalf("seed %d: %s\nfeatures: %+v\nsettings: %v\n%s", seed, w.failure, w.features, w.settings, w.storyToFailure())
				}
				t.Log(w.counts)
				mu.Lock()
				defer mu.Unlock()
				ran++
				for kind, n := range w.counts {
					counts[kind] += n
				}
			})
		}
	})
	t.Run("every feature has an effect", func(t *testing.T) {
		if ran < len(defaultSeeds) {
			t.Skip("too few seeds ran to their end")
		}
		for feature, kind := range evidence {
			if counts[kind] == 0 {
				t.Errorf("no seed exercised %s: none counted %q", feature, kind)
			}
		}
	})
}

func simulate(t *testing.T, seed int) *world {
	w := newWorld(t, uint64(seed))
	w.storm()
	if w.failure == "" {
		w.calm()
	}
	if w.failure == "" {
		w.checkEnd()
	}
	return w
}

// storyToFailure returns the lines that lead up to it, or with -v all of them.
func (w *world) storyToFailure() string {
	lines := w.story[:1+slices.IndexFunc(w.story, func(line string) bool { return strings.Contains(line, "FAILED") })]
	if !testing.Verbose() {
		lines = lines[max(len(lines)-60, 0):]
	}
	return strings.Join(lines, "\n")
}
