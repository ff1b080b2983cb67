package dict

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
)

// An agenda says where in a table the next deadlines are, for about a byte a field. It divides the table's positions into
// equal ranges, which a resize leaves as they are, and keeps a time for each that no deadline there comes before. Those
// are the leaves of a binary tree, in which each node has the earlier time of its two children. Node 1 is the root.
//
// Removing or postponing a deadline leaves the tree alone. Expiry then finds nothing dead in that range, and corrects it.
type agenda struct {
	root  int64
	nodes arena.Ref // the others, by number. A node holds never less its time, so a new block need not be filled.
	depth uint8     // there are 1<<depth leaves
}

const (
	never    = math.MaxInt64
	nodeSize = 8
	// A leaf stands for at least, and for less than, so many fields on average.
	leastPerLeaf, mostPerLeaf = 6, 24
)

func (a *agenda) time(heap arena.Heap, node int) int64 {
	if node == 1 {
		return a.root
	}
	return never - *arena.At[int64](heap, a.nodes, node*nodeSize)
}

func (a *agenda) set(heap arena.Heap, node int, time int64) {
	if node == 1 {
		a.root = time
	} else {
		*arena.EditAt[int64](heap, a.nodes, node*nodeSize) = never - time
	}
}

func (a *agenda) leafOf(at table.Cursor) int { return 1<<a.depth + int(at>>(32-a.depth)) }

func (a *agenda) start(leaf int) table.Cursor { return table.Cursor(leaf-1<<a.depth) << (32 - a.depth) }

// note takes in a deadline at or below a node.
func (a *agenda) note(heap arena.Heap, node int, deadline int64) {
	for ; node > 0 && deadline < a.time(heap, node); node /= 2 {
		a.set(heap, node, deadline)
	}
}

// firstDue returns the first leaf whose time has passed. The root's must have.
func (a *agenda) firstDue(heap arena.Heap, passed func(int64) bool) int {
	node := 1
	for range a.depth {
		node *= 2
		if !passed(a.time(heap, node)) {
			node++
		}
	}
	return node
}

// correct gives a leaf the earliest deadline that its range really has.
func (a *agenda) correct(heap arena.Heap, leaf int, time int64) {
	for node := leaf; node > 0 && a.time(heap, node) != time; node /= 2 {
		a.set(heap, node, time)
		if node > 1 {
			time = min(time, a.time(heap, node^1))
		}
	}
}

// fit gives the agenda a size that suits the number of the table's fields.
func (a *agenda) fit(heap arena.Heap, fields int) {
	depth := a.depth
	for fields>>depth >= mostPerLeaf {
		depth++
	}
	for depth > 0 && fields>>depth < leastPerLeaf {
		depth--
	}
	if depth == a.depth {
		return
	}
	next := agenda{root: a.root, depth: depth}
	if depth > 0 {
		next.nodes = heap.AllocZeroed(2 * nodeSize << depth)
	}
	next.inherit(heap, 1, a, 1)
	a.release(heap)
	*a = next
}

// inherit fills what lies below a node from a node of another agenda. A range that is split keeps its time in both halves.
func (a *agenda) inherit(heap arena.Heap, node int, old *agenda, from int) {
	time := old.time(heap, from)
	if time == never {
		return
	}
	a.set(heap, node, time)
	switch {
	case node >= 1<<a.depth:
	case from >= 1<<old.depth:
		a.inherit(heap, 2*node, old, from)
		a.inherit(heap, 2*node+1, old, from)
	default:
		a.inherit(heap, 2*node, old, 2*from)
		a.inherit(heap, 2*node+1, old, 2*from+1)
	}
}

func (a *agenda) release(heap arena.Heap) {
	if a.nodes != 0 {
		heap.Free(a.nodes)
	}
}
