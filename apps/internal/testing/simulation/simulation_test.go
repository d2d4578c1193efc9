package simulation

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

var seeds = flag.Int("seeds", 6, "how many seeds to run")

func TestNobodyIsMissedOrDoubled(t *testing.T) {
	t.Parallel()
	first, count := 1, *seeds
	if only, err := strconv.Atoi(os.Getenv("SEED")); err == nil {
		first, count = only, 1
	}
	var failed atomic.Bool
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			if failed.Load() {
				t.Skip("another seed has failed")
			}
			w := newWorld(t, uint64(seed))
			w.storm()
			w.calm()
			w.checkEnd()
			if w.failure != "" {
				failed.Store(true)
				t.Fatalf("seed %d: %s\nsettings: %v\n%s", seed, w.failure, w.Environ[5:], strings.Join(w.story[max(len(w.story)-60, 0):], "\n"))
			}
			t.Log(w.counts)
		})
	}
}
