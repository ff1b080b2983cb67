package zset

import (
	"bytes"
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

const (
	// A cell is a Ref without its three zero bits. Those of the arena's first 32 GiB fit in a narrow one.
	narrowCell, wideCell = 4, 5
	refShift             = 3

	// cellBytes makes most nodes 15 cache lines, which can be fetched at once.
	cellBytes = 900
	maxCells  = cellBytes / narrowCell
	// A node that falls below minCells takes cells from the next.
	minCells = maxCells / 4
	// Half of the nodes on each level reach the next, so maxHeight levels serve 2^26 nodes.
	maxHeight = 26

	nodeSize  = cellBytes + 4
	linkSize  = 24
	cacheLine = 64
)

// firstWideRef is a variable so that a test can cross it without 32 GiB of data.
var firstWideRef arena.Ref = 1 << (8*narrowCell + refShift)

// A node refers to items that are neighbours in the order. A link for each of its levels follows it.
//
//	| cells: 225 x 4, or 180 x 5 | count: 2 | width: 1 | height: 1 | links: height x 24 |
type node struct {
	cells  [cellBytes]byte
	count  uint16
	width  uint8 // of each cell
	height uint8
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

// blockSize avoids blocks of 1 KiB, whose alignment would crowd the busiest links into a sixteenth of the cache.
func blockSize(height int) int {
	const below, above = 960, 1032
	size := linkOffset(height)
	if size > below {
		return max(size, above)
	}
	return size
}

func (n *node) len() int { return int(n.count) }

func (n *node) capacity() int { return cellBytes / int(n.width) }

func widthFor(items []arena.Ref) int {
	var all arena.Ref
	for _, item := range items {
		all |= item
	}
	if all >= firstWideRef {
		return wideCell
	}
	return narrowCell
}

// fitting returns how many of some items, from the first on, one node can take.
func fitting(items []arena.Ref) int {
	items = items[:min(len(items), maxCells)]
	return min(len(items), cellBytes/widthFor(items))
}

func (n *node) item(i int) arena.Ref {
	if n.width == narrowCell {
		return arena.Ref(binary.LittleEndian.Uint32(n.cells[i*narrowCell:])) << refShift
	}
	cell := n.cells[i*wideCell:]
	return (arena.Ref(binary.LittleEndian.Uint32(cell)) | arena.Ref(cell[narrowCell])<<32) << refShift
}

// appendItems appends the items of the cells from one up to another.
func (n *node) appendItems(dst []arena.Ref, from, to int) []arena.Ref {
	for i := from; i < to; i++ {
		dst = append(dst, n.item(i))
	}
	return dst
}

// index returns the cell of an item that the node has.
func (n *node) index(item arena.Ref) int {
	var cell [8]byte
	binary.LittleEndian.PutUint64(cell[:], uint64(item>>refShift))
	width := int(n.width)
	for at := 0; ; at++ {
		found := bytes.Index(n.cells[at:], cell[:width])
		if found < 0 {
			panic("zset: the item is not in its node")
		}
		at += found
		if at%width == 0 { // and not the end of one cell with the start of the next
			return at / width
		}
	}
}

func (n *node) write(at int, items []arena.Ref) {
	width := int(n.width)
	for i, item := range items {
		cell := n.cells[(at+i)*width:]
		binary.LittleEndian.PutUint32(cell, uint32(item>>refShift))
		if width == wideCell {
			cell[narrowCell] = byte(item >> refShift >> 32)
		}
	}
}

// set replaces all cells by items that fit.
func (n *node) set(items []arena.Ref) {
	n.count = uint16(len(items))
	n.width = uint8(widthFor(items))
	n.write(0, items)
}

// takes reports whether insert has room for some items, in cells as wide as they are.
func (n *node) takes(items []arena.Ref) bool {
	return (n.len()+len(items))*int(n.width) <= cellBytes && widthFor(items) <= int(n.width)
}

func (n *node) insert(at int, items []arena.Ref) {
	n.shift(at, at+len(items))
	n.write(at, items)
}

// shift moves the cells from one place on to another, which opens a gap or removes those between.
func (n *node) shift(from, to int) {
	width := int(n.width)
	copy(n.cells[to*width:], n.cells[from*width:n.len()*width])
	n.count = uint16(n.len() + to - from)
}
