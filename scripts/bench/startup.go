package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

const (
	longestStartUp = 25 * time.Millisecond
	largestZipMB   = 10
)

// measureStartUp times each program from its launch to an early exit, and weighs each Lambda's zip as it is shipped, for arm64.
func measureStartUp(t *servers.Script, o options) {
	// Outside Lambda, a function ends with an error as soon as it asks for its first event.
	timeLaunch := func(name, path string) {
		program := servers.Program{Path: path, Env: servers.AWSEnv("http://127.0.0.1:0")}
		times := timesOf(3*samples, func(int) { _, _ = program.Output(t.Context(), "--version") })
		say("%-12s starts in %s", name, medianAgainst(times, longestStartUp))
	}
	if o.release != "" {
		timeLaunch("the release", o.release)
	}
	timeLaunch("drumbeat", o.program)

	dir, goTool := servers.TempDir(t), servers.Program{Path: "go"}
	forLambda := servers.Program{Path: "go", Env: append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH=arm64")}
	bootstrap, zip := filepath.Join(dir, "bootstrap"), filepath.Join(dir, "lambda.zip")
	for _, name := range []string{"scheduler", "extractor", "sender", "notifier", "crawler", "gateway", "admin"} {
		build := []string{"build", "-trimpath", "-buildvcs=false", "-tags", "lambda.norpc", "-ldflags", "-s -w -buildid=", "-o", bootstrap, "./apps/" + name}
		goTool.Run(t, build...)
		timeLaunch(name, bootstrap)
		forLambda.Run(t, build...)
		goTool.Run(t, "run", "./scripts/zip", zip, bootstrap)
		megabytes := float64(servers.Must(os.Stat(zip)).Size()) / 1e6
		say("%-12s is a zip of %.1f MB; %s", "", megabytes, against(english.Sprintf("%d MB", largestZipMB), megabytes <= largestZipMB))
	}
}
