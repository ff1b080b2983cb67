package clients

import (
	"slices"
	"testing"

	"github.com/slotkv/slotkv/pkg/replication"
)

func TestTheOutboxKeepsOrderAndItsBound(t *testing.T) {
	var srv Server
	var sent []string
	post := func(name string, size int) { srv.AfterGate(size, func() { sent = append(sent, name) }) }
	want := func(names ...string) {
		t.Helper()
		if !slices.Equal(sent, names) {
			t.Fatalf("sent %q, want %q", sent, names)
		}
		sent = nil
	}
	post("first", 1)
	srv.outbox.release(replication.Gate{Safe: 9, Leased: true}, 10)
	post("big", maxOutbox)
	post("beyond the bound", 1)
	srv.outbox.release(replication.Gate{Safe: 20}, 20)
	want()
	srv.outbox.release(replication.Gate{Safe: 10, Leased: true}, 30)
	want("first")
	srv.outbox.release(replication.Gate{Safe: 20, Leased: true}, 30)
	want("big")

	post("given up", 1)
	srv.outbox.release(replication.Gate{Safe: 20, Leased: true}, 30)
	srv.CloseUnreleased()
	post("later", 1)
	srv.outbox.release(replication.Gate{Safe: 30, Leased: true}, 30)
	want("later")
}
