package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var mutants = flag.Bool("mutants", false, "also show that the simulation catches faults put into the code")

// Each mutant is built through an overlay, so the source is never changed.
func TestSimulationCatchesMutants(t *testing.T) {
	for _, mutant := range []struct{ name, file, right, wrong, verdict string }{
		{
			"the claim's guard is removed", "ledger/claim.go",
			"b.state = 'queued' AND b.generation = $7 AND b.revision = $8 AND b.call_id IS NULL", "$7::int + $8::int >= 0", "doubled|has a copy|add up|several",
		},
		{
			"a lost answer is resent blindly", "pipeline/send/interpret.go",
			"closeAs(g, ledger.Unknown, g.Reason)", "a.Retry = true", "doubled|has a copy",
		},
		{
			"a crashed call is resent blindly", "ledger/giveup.go",
			"State: Unknown, Reason: reason", "State: Waiting, Reason: reason", "doubled|has a copy",
		},
		{
			"a lost answer counts as sent", "pipeline/send/interpret.go",
			"closeAs(g, ledger.Unknown, g.Reason)", "closeAs(g, ledger.Sent, ledger.ReasonAccepted)", "missed",
		},
	} {
		t.Run(mutant.name, func(t *testing.T) {
			file, err := filepath.Abs(filepath.Join("../..", mutant.file))
			source, readErr := os.ReadFile(file)
			if err != nil || readErr != nil || strings.Count(string(source), mutant.right) != 1 {
				t.Fatalf("%s no longer has %q once: %v, %v", mutant.file, mutant.right, err, readErr)
			}
			if !*mutants {
				t.Skip("make soak builds and runs it")
			}
			output, err := simulateWith(t, file, strings.Replace(string(source), mutant.right, mutant.wrong, 1))
			caught := regexp.MustCompile(`seed \d+: .*(` + mutant.verdict + `).*`).Find(output)
			if err == nil || caught == nil {
				t.Fatalf("the simulation did not catch it: %v\n%s", err, output)
			}
			t.Logf("%s", caught)
		})
	}
}

func simulateWith(t *testing.T, file, source string) ([]byte, error) {
	mutated, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	replacements, _ := json.Marshal(map[string]any{"Replace": map[string]string{file: mutated}})
	for name, content := range map[string][]byte{mutated: []byte(source), overlay: replacements} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-count=1", "-run", "Promises", ".", "-seeds", "100").CombinedOutput()
}
