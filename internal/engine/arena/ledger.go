package arena

import "github.com/slotkv/slotkv/pkg/slots"

// A ledger has the bytes that each slot has ever allocated and freed. A snapshot's copies are in no account.
//
// The accounts are too many to stay in the processor's cache. So changes wait in a short journal, and are posted
// together, when their cache misses overlap.
type ledger struct {
	waiting  int
	journal  [64]posting
	accounts [slots.Count]account
}

type posting struct {
	slot  slots.Slot
	bytes int64 // negative if they were freed
}

type account struct{ used, turnover int64 }

func (h Heap) note(bytes int64) {
	l := &h.a.ledger
	l.journal[l.waiting] = posting{h.slot, bytes}
	l.waiting++
	if l.waiting == len(l.journal) {
		l.post()
	}
}

func (l *ledger) post() {
	for _, p := range l.journal[:l.waiting] {
		a := &l.accounts[p.slot%slots.Count]
		a.used += p.bytes
		a.turnover += max(p.bytes, -p.bytes)
	}
	l.waiting = 0
}

func (h Heap) account() *account {
	l := &h.a.ledger
	if l.waiting > 0 {
		l.post()
	}
	return &l.accounts[h.slot]
}

// Used returns the bytes in the slot's blocks.
func (h Heap) Used() int64 { return h.account().used }

// Turnover returns the bytes that the slot has ever allocated or freed. While it stands still, no value changes its size.
func (h Heap) Turnover() int64 { return h.account().turnover }
