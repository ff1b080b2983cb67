package persistence

import (
	"bytes"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The AOF and the replicas' streams keep a large command of an import for as long as they are behind.
func TestALoaderLeavesAloneWhatTheLogShares(t *testing.T) {
	poller, err := netpoll.NewPoller()
	must(t, err)
	defer poller.Close()
	mailbox, err := netpoll.NewMailbox(poller)
	must(t, err)
	defer mailbox.Stop()
	e, err := commands.New(engine.Options{Databases: 1})
	must(t, err)
	defer e.Close()
	e.Log.On, e.Log.OnPileUp = true, func() {}

	loader := NewLoader(mailbox, e.NewReplayer(engine.FromShard, nil))
	var want resp.Writer
	for i := range byte(inFlight + 1) {
		start := want.Mark()
		want.Bulks([]byte("SET"), []byte{'a' + i}, bytes.Repeat([]byte{'a' + i}, bulk.Large))
		must(t, loader.Emit(want.Buf[start:]))
		mailbox.Run()
	}
	var got []byte
	for part := e.Log.Take(); len(part) > 0; part = e.Log.Take() {
		got = append(got, part...)
	}
	if !bytes.Equal(got, want.Buf) {
		t.Error("the log differs from what was loaded")
	}
}
