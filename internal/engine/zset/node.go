package zset

import (
	"encoding/binary"
	"math"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

const (
	// nodeCells makes a node 14 cache lines, which can be fetched at once. Under random inserts it is
	// about 70% full, so an item costs the list 20 bytes.
	nodeCells = 64
	// A node that falls below minCells takes cells from the next.
	minCells = nodeCells / 4
	// Half of the nodes on each level reach the next, so maxHeight levels serve 2^28 nodes.
	maxHeight = 28

	cellSize  = 13
	nodeSize  = nodeCells*cellSize + 16
	linkSize  = 24
	cacheLine = 64
)

// A node holds items that are neighbours in the order. A link for each of its levels follows it.
//
//	| cells: 64 x 13 | prev: 8 | count: 4 | height: 4 | links: height x 24 |
type node struct {
	cells  [nodeCells]cell
	prev   arena.Ref
	count  int32
	height int32
}

// A cell repeats its item's score, so that a search reads an item only to break a tie.
//
//	| score: 8 | item: 5 |
type cell [cellSize]byte

func newCell(score float64, item arena.Ref) (c cell) {
	binary.LittleEndian.PutUint64(c[cellSize-8:], uint64(item)<<(64-arena.RefBits))
	binary.LittleEndian.PutUint64(c[:], math.Float64bits(score))
	return c
}

func (c *cell) score() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(c[:])) }

func (c *cell) item() arena.Ref {
	return arena.Ref(binary.LittleEndian.Uint64(c[cellSize-8:]) >> (64 - arena.RefBits))
}

// A link leads to the next node that reaches its level. If there is none, its other fields mean nothing.
type link struct {
	next arena.Ref
	span int // the rank of next's first item, less that of this node's first
	// No score before next is above fence, and none from next on is below it. So a search does not
	// touch a node that it will not step to, and removals leave the fence as it is.
	fence float64
}

func linkOffset(level int) int { return nodeSize + level*linkSize }

func (n *node) used() []cell { return n.cells[:n.count] }

func (n *node) insert(at int, c cell) {
	n.count++
	copy(n.used()[at+1:], n.cells[at:])
	n.cells[at] = c
}

func (n *node) remove(from, to int) {
	copy(n.cells[from:], n.used()[to:])
	n.count -= int32(to - from)
}

func (n *node) append(cells []cell) { n.count += int32(copy(n.cells[n.count:], cells)) }
