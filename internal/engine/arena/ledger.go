package arena

// An account has the bytes that a slot has ever allocated and freed. A snapshot's copies are in none.
type account struct{ allocated, freed int64 }

func (h Heap) account() *account { return &h.a.ledger[int(h.slot)%len(h.a.ledger)] }

// Used returns the bytes in the slot's blocks.
func (h Heap) Used() int64 { return h.account().allocated - h.account().freed }

// Turnover returns the bytes that the slot has ever allocated or freed. While it stands still, no value changes its size.
func (h Heap) Turnover() int64 { return h.account().allocated + h.account().freed }
