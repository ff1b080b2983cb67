package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// dryRun returns what a dry run prints, and checks that it leaves no trace.
func dryRun(t *testing.T, to *harness.Cluster, source string, passes bool, parts ...string) string {
	t.Helper()
	libraries := to.Nodes[0].Do("FUNCTION LIST")
	out, err := to.Command("import --dry-run %s", source).CombinedOutput()
	if (err == nil) != passes {
		t.Fatalf("%s: got %v: %s", source, err, out)
	}
	for _, part := range parts {
		if !strings.Contains(string(out), part) {
			t.Fatalf("%s: %q is not in %s", source, part, out)
		}
	}
	to.Nodes[0].Expect("DBSIZE", "0")
	to.Nodes[0].Expect("FUNCTION LIST", libraries)
	if imports := to.Status().Map.Imports; len(imports) > 0 {
		t.Fatalf("the map lists %v", imports)
	}
	return string(out)
}

func TestADryRunNamesTypesAndCommands(t *testing.T) {
	t.Parallel()
	to := newCluster(t, 1)
	file := func(parts ...[]byte) string {
		path := filepath.Join(t.TempDir(), "file")
		harness.Must(t, os.WriteFile(path, slices.Concat(parts...), 0o600))
		return path
	}
	var docs []string
	for i := range 50 {
		docs = append(docs, fmt.Sprint("doc", i))
	}
	snapshot := harness.ForeignSnapshot(docs...)
	live := harness.NewSource(t, snapshot, nil)
	for _, source := range []string{file(snapshot), "--from " + live.Addr()} {
		out := dryRun(t, to, source, false, "(50): of the module type ReJSON-RL", `"doc9"`, "1 keys can be imported")
		if strings.Contains(out, "doc10") {
			t.Errorf("too many keys are listed: %s", out)
		}
	}
	log := harness.Log("JSON.SET a $ 1", "SET s v", "json.set b $ 1", "TS.ADD series * 1", "SCRIPT LOAD return(1)")
	dryRun(t, to, file(snapshot, log), false, "(50): of the module", `(2): the logged command "JSON.SET"`, `"b"`, `"series"`, "2 keys can")
	dryRun(t, to, file([]byte("REDIS0099\x63\x03odd")), false, `"odd" is of the unknown type 99`, "was not read")
	dryRun(t, to, file(snapshot[:40]), false, "unexpected EOF")
	dryRun(t, to, file(harness.ForeignSnapshot()), true, "1 keys can")
}

func TestADryRunNamesDatabasesAndSizes(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 1)
	harness.Fill(t, source.Client, "k", 10)
	harness.Must(t, source.Client.FunctionLoad(t.Context(), "#!lua name=l\nredis.register_function('f', function() return 7 end)").Err())
	from := "--from " + source.Addr()
	dryRun(t, to, from, true, "51 keys can")

	source.Expect("MOVE k0 3", "1")
	dryRun(t, to, from, false, "database 3", `"k0"`)
	dryRun(t, to, from+" --db 0", true, "Left out (1): in database 3", "50 keys can")

	to.Nodes[0].Expect("CONFIG SET proto-max-bulk-len 1mb", "OK")
	source.Expect("SETRANGE text 2000000 x", "2000001")
	for range 2 {
		source.Do("XADD events * f %s", strings.Repeat("x", 700000))
	}
	dryRun(t, to, from+" --db 0", false, "(2): larger than the 1048576 bytes", `"text"`, `"events"`, "50 keys can")
}

func TestADryRunNamesAFunctionThatTheClusterHasInAnotherLibrary(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 1)
	for name, node := range map[string]*harness.Process{"theirs": source, "ours": to.Nodes[0]} {
		harness.Must(t, node.Client.FunctionLoad(t.Context(), "#!lua name="+name+"\nredis.register_function('f', function() end)").Err())
	}
	dryRun(t, to, "--from "+source.Addr(), false, "name=theirs", "Function f already exists")
}
