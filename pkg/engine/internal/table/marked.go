package table

import (
	"math/rand/v2"

	"github.com/slotkv/slotkv/pkg/engine/internal/arena"
)

// RandomMarked returns one of the table's marked items, of which the caller says how many there are.
// Each is about as likely as another; where they are very rare, one that follows a long gap is likelier.
func (t Table) RandomMarked(marked int) arena.Ref {
	const rare = 64
	for try := 0; try < 4*rare && marked*rare >= t.count; try++ {
		if b, i := t.randomPlace(); b.marked(i) {
			return b.item(i)
		}
	}
	var buf [2 * places]arena.Ref
	for at, items := Cursor(rand.Uint32()), buf[:0]; ; {
		if items, at = t.ScanMarked(at, items); len(items) > 0 {
			return items[rand.IntN(len(items))]
		}
	}
}
