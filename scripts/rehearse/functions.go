package main

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/drumbeat-mail/drumbeat/scripts/servers"
)

// function is one Lambda, under the emulator.
type function struct {
	resource
	// awsURL is its own way to moto, through its recorder.
	awsURL   string
	recorder *recorder
	emulator *servers.Process

	// Overlapping invocations crash the emulator.
	mu        sync.Mutex
	invokeURL string
}

func (s *rehearsal) startFunctions() {
	s.functions = map[string]*function{}
	for _, r := range s.deployed.resources["aws_lambda_function"] {
		f := &function{resource: r, recorder: newRecorder(s.moto)}
		s.functions[r.ARN] = f
		proxy := httptest.NewServer(f.recorder)
		s.Cleanup(proxy.Close)
		f.awsURL = proxy.URL

		dir := filepath.Join(s.work, r.FunctionName)
		archive := servers.Must(zip.OpenReader(r.Filename))
		s.Check(errors.Join(os.CopyFS(dir, archive), archive.Close()))
		address := servers.FreeAddress(s)
		f.invokeURL = "http://" + address + "/2015-03-31/functions/function/invocations"
		emulator := servers.Program{Path: "aws-lambda-rie", Dir: s.work, Env: environAt(f.awsURL, r.Environment[0].Variables)}.
			With("AWS_LAMBDA_FUNCTION_NAME="+r.FunctionName, "AWS_LAMBDA_FUNCTION_TIMEOUT="+strconv.Itoa(r.Timeout), "TMPDIR="+dir)
		f.emulator = emulator.Start(s, "--log-level", "error",
			"--runtime-interface-emulator-address", address, "--runtime-api-address", servers.FreeAddress(s), filepath.Join(dir, "bootstrap"))
		f.emulator.AwaitListening(address)
	}
}

func (s *rehearsal) function(name string) *function {
	return s.functions[s.deployed.find("aws_lambda_function", func(r resource) bool { return r.FunctionName == name }).ARN]
}

// environAt returns settings as a whole environment, in which AWS is at awsURL.
func environAt(awsURL string, settings map[string]string) []string {
	environ := servers.AWSEnv(awsURL)
	for name, value := range settings {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// invoke returns the function's answer. It fails if the invocation failed or timed out, which the emulator answers with a 200.
func (s *rehearsal) invoke(f *function, event any) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	answer := servers.Must(servers.Client{}.Do(s.ctx, http.MethodPost, f.invokeURL, string(servers.Must(json.Marshal(event)))))
	var failure struct{ ErrorMessage string }
	if json.Unmarshal(answer, &failure) != nil || failure.ErrorMessage != "" {
		s.Fatalf("%s failed: %s", f.FunctionName, answer)
	}
	return answer
}
