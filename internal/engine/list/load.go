package list

import "github.com/slotkv/slotkv/internal/engine/arena"

// Append is PushAll at the tail, for so many items that they are best added a block at a time.
func (l List) Append(items [][]byte) {
	if !l.entry.Exists() {
		if n, size := l.limit.fitting(items, 0, 0); n == len(items) {
			putAll(l.pack(n, size), items)
			return
		}
	}
	if l.pushPacked(Tail, items) {
		return
	}
	if !l.isLinked() {
		l.link()
	}
	c := l.chain()
	if tail := c.ends[Tail]; tail != 0 {
		b := blockAt(c.heap, tail)
		if n, size := l.limit.fitting(items, b.count, b.size()); n > 0 {
			putAll(c.splice(tail, b.size(), 0, size, n), items[:n])
			items = items[n:]
		}
	}
	for len(items) > 0 {
		n, size := l.limit.fitting(items, 0, 0)
		if n == 0 {
			n, size = 1, sizeOf(items[0])
		}
		_, place := c.add([2]arena.Ref{c.tighten(c.ends[Tail]), 0}, n, size, 0, Tail)
		putAll(place, items[:n])
		items = items[n:]
	}
}

// fitting returns how many of the items a run can take beside those that it has, and their size.
func (l limit) fitting(items [][]byte, count, bytes int) (n, size int) {
	for _, item := range items {
		more := size + sizeOf(item)
		if !l.allows(count+n+1, bytes+more) {
			break
		}
		n, size = n+1, more
	}
	return n, size
}

func putAll(dst run, items [][]byte) {
	for _, item := range items {
		size := sizeOf(item)
		put(dst[:size], item)
		dst = dst[size:]
	}
}
