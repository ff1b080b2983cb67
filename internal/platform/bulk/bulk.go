// Package bulk handles runs of bytes that may be as large as a value: hundreds of megabytes.
//
// Go cannot interrupt a copy. If the collector wants to stop the world during a long one, every other
// goroutine stands still until it ends, heartbeats included. So large copies go in pieces.
package bulk

import "runtime"

const (
	// Large is the size past which a buffer is never written again once it has been filled. Whoever is
	// handed such a run of the log or of a request may keep it, and need not copy it.
	Large = 4 << 20

	piece = 1 << 20
	// huge buffers are made only after a collection, so that the last one's memory serves again.
	huge = 64 << 20
)

// Copy is the built-in copy, for slices that do not overlap.
func Copy(dst, src []byte) {
	if len(src) <= piece {
		copy(dst, src)
		return
	}
	copyPieces(dst, src)
}

func copyPieces(dst, src []byte) {
	for at := 0; at < min(len(dst), len(src)); at += piece {
		copyPiece(dst[at:], src[at:min(at+piece, len(src))])
	}
}

// copyPiece can be preempted at its entry, since it has a frame and is not inlined.
//
//go:noinline
func copyPiece(dst, src []byte) { Copy(dst, src) }

// Grow returns buf with room for at least so many more bytes. A new buffer has no more than that.
func Grow(buf []byte, room int) []byte {
	if cap(buf)-len(buf) >= room {
		return buf
	}
	if len(buf)+room > huge {
		runtime.GC()
	}
	grown := make([]byte, len(buf), len(buf)+room)
	Copy(grown, buf)
	return grown
}

// Append is the built-in append. After a large p it leaves a little room, for what ends a record.
func Append(buf, p []byte) []byte {
	if len(p) <= Large {
		return append(buf, p...)
	}
	if cap(buf)-len(buf) < len(p) {
		buf = Grow(buf, max(len(p), len(buf)/4)+piece)
	}
	Copy(buf[len(buf):cap(buf)], p)
	return buf[:len(buf)+len(p)]
}
