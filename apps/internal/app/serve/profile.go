//go:build profile

package serve

import (
	"errors"
	"os"
	"runtime/pprof"
)

// startProfile serves scripts/bench, and is in no release.
func startProfile() (stop func() error, err error) {
	file, err := os.Create(os.Getenv("DRUMBEAT_TEST_CPU_PROFILE"))
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return file.Close()
	}, nil
}
