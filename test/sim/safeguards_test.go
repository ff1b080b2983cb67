package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A safeguard is a piece of the programs' source, and what stands in its place when it is taken out. There,
// WITHOUT is true while this safeguard is the one being tried.
type safeguard struct {
	name, file, code, sabotaged string
	symptoms                    string // with which some seed must then fail, with commas between
}

const (
	shardDir   = "internal/cluster/shard/"
	plannerDir = "internal/cluster/planner/"
	quorumFile = "pkg/replication/quorum.go"
	footprints = "internal/cluster/footprint/footprint.go"

	lost = "not in sync, lost write, stale read"
)

// unless returns a condition that never holds without the safeguard, and orElse one that then always does.
func unless(name, file, condition, symptoms string) safeguard {
	return safeguard{name, file, condition, "(!WITHOUT && (" + condition + "))", symptoms}
}

func orElse(name, file, condition, symptoms string) safeguard {
	return safeguard{name, file, condition, "(WITHOUT || " + condition + ")", symptoms}
}

// skipping returns a statement that does not run without the safeguard. adding puts one at the start of a function.
func skipping(name, file, statement, symptoms string) safeguard {
	return safeguard{name, file, statement, "if !WITHOUT { " + statement + " }", symptoms}
}

func adding(name, file, statement, another, symptoms string) safeguard {
	return safeguard{name, file, statement, statement + "\nif WITHOUT { " + another + " }\n", symptoms}
}

var safeguards = []safeguard{
	orElse("the gate", quorumFile, "needs <= g.Safe", lost+", one copy"),
	skipping("the wait for replicas", quorumFile, "committed = min(committed, r.ack.Applied)", lost),
	skipping("the wait for a slot's last write", footprints, "w.of[slot] = end", lost),
	adding("a new primary's wait for what it inherits", footprints, "DependOnAll(end replication.Offset) {", "return", lost+", silent loss"),
	orElse("the lease", shardDir+"primary.go", "now < leaseEnd", "two writers, stale read"),
	orElse("a reply's wait for the lease", quorumFile, "g.Leased || !showsData", "stale read"),
	unless("a candidate's wait for the lease", shardDir+"replica.go", "now < ends", "two writers, stale read"),
	adding("epochs", "pkg/replication/history.go", "Compare(q Position) int {", "p.Epoch, q.Epoch = min(p.Epoch, 1), min(q.Epoch, 1)", lost+", silent loss"),
	adding("run ids", shardDir+"machine.go", "now Instant, c *Conditions) *Machine {", `self.Run = "1"`, lost),
	orElse("catching up before joining the set", quorumFile, "r.ack.Applied >= r.needs", lost),
	orElse("counting until no request can be granted", quorumFile, "r.namedAt < version", lost+", two writers"),
	unless("yielding in a handover", shardDir+"admission.go", "m.hasYielded() || m.handover().ID != 0 && (r.Writes || r.Publishes)", "two writers"),

	unless("two memories or one disk", shardDir+"gate.go", "g.hasReplicas && !g.cache && g.alone()", "one copy"),
	orElse("min-replicas-to-write in the gate", shardDir+"gate.go", "g.tooFewReplicas || !g.tooFew(c)", "one copy"),
	unless("the high-water mark", plannerDir+"highwater.go", "w.At.Compare(shard.HighWater) > 0", "silent loss"),
	{"the gate's heed of the receipt", shardDir + "gate.go", "if g.cache {", "if g.cache || WITHOUT {", "false receipt"},
	unless("the source's pause", shardDir+"admission.go", "m.move != nil && m.move.shared().holds", lost+", two writers"),
	orElse("the flip's wait for the target's set", shardDir+"migration.go", "m.gate.durable(c, i.needs, i.files)", lost),
	unless("the digests", plannerDir+"attempts.go", "source.Digest != target.Digest", lost),
	adding("exporting from a unit with a keyless record", footprints, "Concerns(moving *slots.Set) bool {", "if u.Keyless { return false }", "incomplete move"),
	orElse("outdated sentinels' silence", plannerDir+"lineage.go", "v.Ahead == nil", "old copy"),
	orElse("storing a flip before acting on it", shardDir+"record.go", "c.StoredMap >= r.changedAt", lost),
}

// searchFrom spares the seeds that are known to pass without a safeguard. Any start will do.
var searchFrom = map[string]uint64{
	"a new primary's wait for what it inherits": 8852, "the high-water mark": 1373, "storing a flip before acting on it": 933,
}

// tried names, in the environment of a sabotaged simulator, the safeguard that it runs without.
const tried = "SLOTKV_SIM_WITHOUT"

var seedLimit = flag.Uint64("sim.limit", 20000, "how many seeds may pass without a safeguard")

// buildSabotaged compiles these tests with each safeguard's code replaced. The source itself is left alone.
func buildSabotaged(t *testing.T) (program string) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]string{}
	for _, s := range safeguards {
		path := filepath.Join(root, s.file)
		if sources[path] == "" {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			sources[path] = string(text)
		}
		if count := strings.Count(sources[path], s.code); count != 1 {
			t.Fatalf("%s: %s has %q %d times", s.name, s.file, s.code, count)
		}
		sabotaged := strings.ReplaceAll(s.sabotaged, "WITHOUT", fmt.Sprintf("(without == %q)", s.name))
		sources[path] = strings.Replace(sources[path], s.code, sabotaged, 1)
		folder := filepath.Dir(path)
		sources[filepath.Join(folder, "without.go")] = fmt.Sprintf("package %s\nimport \"os\"\nvar without = os.Getenv(%q)\n", filepath.Base(folder), tried)
	}

	dir := t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	for path, text := range sources {
		replace[path] = write(fmt.Sprint(len(replace), ".go"), text)
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	program = filepath.Join(dir, "sim.test")
	if output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", write("overlay.json", string(overlay)), "-o", program).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return program
}

// missSafeguard runs in the sabotaged program. It prints the first seed that fails with one of the symptoms.
func missSafeguard(t *testing.T, name string) {
	s := safeguards[slices.IndexFunc(safeguards, func(s safeguard) bool { return s.name == name })]
	for seed := searchFrom[name]; seed < searchFrom[name]+*seedLimit; seed++ {
		if failure := runSeed(seed, nil).failure; failure != nil {
			if symptom, _, _ := strings.Cut(failure.Error(), ":"); slices.Contains(strings.Split(s.symptoms, ", "), symptom) {
				fmt.Printf("seed %d: %v\n", seed, failure)
				return
			}
		}
	}
	t.Errorf("%d seeds do not miss it", *seedLimit)
}

func TestEachSafeguardIsNeeded(t *testing.T) {
	if name := os.Getenv(tried); name != "" {
		missSafeguard(t, name)
		return
	}
	program := buildSabotaged(t)
	for _, s := range safeguards {
		t.Run(s.name, func(t *testing.T) {
			run := exec.Command(program, "-test.run", "^TestEachSafeguardIsNeeded$", "-sim.limit", fmt.Sprint(*seedLimit))
			run.Env = append(os.Environ(), tried+"="+s.name)
			output, err := run.CombinedOutput()
			var seed uint64
			if _, scanErr := fmt.Sscanf(string(output), "seed %d:", &seed); err != nil || scanErr != nil {
				t.Fatalf("%v: %s", err, output)
			}
			t.Log(strings.TrimSuffix(string(output), "\nPASS\n"))
			if failure := runSeed(seed, nil).failure; failure != nil {
				t.Errorf("the seed fails with the safeguard too: %v", failure)
			}
		})
	}
}
