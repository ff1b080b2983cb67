package clients

import (
	"slices"
	"testing"
)

func TestTheOutboxKeepsOrderAndItsBound(t *testing.T) {
	var f Front
	var sent []string
	post := func(name string, size int) { f.AfterGate(size, func() { sent = append(sent, name) }) }
	want := func(names ...string) {
		t.Helper()
		if !slices.Equal(sent, names) {
			t.Fatalf("sent %q, want %q", sent, names)
		}
		sent = nil
	}
	post("first", 1)
	f.outbox.release(Gate{Safe: 9, Leased: true}, 10)
	post("big", maxOutbox)
	post("beyond the bound", 1)
	f.outbox.release(Gate{Safe: 20}, 20)
	want()
	f.outbox.release(Gate{Safe: 10, Leased: true}, 30)
	want("first")
	f.outbox.release(Gate{Safe: 20, Leased: true}, 30)
	want("big")

	post("given up", 1)
	f.outbox.release(Gate{Safe: 20, Leased: true}, 30)
	f.CloseUnreleased()
	post("later", 1)
	f.outbox.release(Gate{Safe: 30, Leased: true}, 30)
	want("later")
}
