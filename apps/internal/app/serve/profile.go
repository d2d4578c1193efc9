//go:build profile

package serve

import (
	"os"
	"runtime/pprof"
)

// Only scripts/bench builds this file. It is in no release.
func init() {
	startProfile = func() (stop func(), err error) {
		file, err := os.Create(os.Getenv("DRUMBEAT_TEST_CPU_PROFILE"))
		if err != nil {
			return nil, err
		}
		return pprof.StopCPUProfile, pprof.StartCPUProfile(file)
	}
}
