package peers

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/pkg/replication"
)

func open(t *testing.T, dir, cluster string) *Folder {
	t.Helper()
	f, err := OpenFolder(datadir.Disk{}, dir, Identity{Cluster: cluster}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// The sample's receipts are from another boot, so the first no longer vouches for what was only written.
func TestFormatOneOfTheMapAndTheReceipts(t *testing.T) {
	f := open(t, "testdata/format-1", "67ed9bc712d3e07850b459f67035eb1afa164d14")
	f.Close()
	want := []topology.Receipt{{Run: "1", AckPolicy: topology.AckPolicy{SyncedAlone: true}}, {Run: "2", Final: &replication.Position{Epoch: 3, Offset: 90}}}
	if f.Map.ID() != (topology.MapID{Version: 7, Term: "t-2"}) || !reflect.DeepEqual(f.Receipts, want) {
		t.Errorf("got %+v and %+v", f.Map, f.Receipts)
	}
}

func TestFormatOneOfTheSettings(t *testing.T) {
	f := open(t, "testdata/format-1", "67ed9bc712d3e07850b459f67035eb1afa164d14")
	f.Close()
	first := topology.Users{topology.User("user default on #a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e ~* &* +@all")}
	if s := f.Settings; s.Options["maxmemory"].Value != "104857600" || !s.Users.Accepts("default", "pw") || !s.Knows(first.Credentials()) {
		t.Errorf("got %+v", s)
	}
}

func TestTheLastMapAndReceiptOutlastTheRun(t *testing.T) {
	dir, own := t.TempDir(), topology.Receipt{Run: "1", AckPolicy: topology.AckPolicy{Written: true}}
	f := open(t, dir, "c")
	for version := range uint64(50) {
		f.KeepMap(&topology.Map{Cluster: "c", Version: version + 1}, nil)
	}
	f.KeepReceipts(nil, own, nil)
	f.Close()

	f = open(t, dir, "c")
	f.Close()
	if f.Map.Version != 50 || !reflect.DeepEqual(f.Receipts, []topology.Receipt{own}) {
		t.Errorf("got %+v and %+v", f.Map, f.Receipts)
	}
	f = open(t, dir, "")
	f.Close()
	if f.Map != nil {
		t.Error("a new node has taken the map of the folder's last one for its own")
	}
}

func TestAFileThatCannotBeReadIsNamed(t *testing.T) {
	for _, name := range []string{mapFile, receiptFile} {
		for text, want := range map[string]string{"": name + " is damaged", `{"version":2}`: "format version 2"} {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := OpenFolder(datadir.Disk{}, dir, Identity{}, nil); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gave %v", text, err)
			}
		}
	}
}
