// Package arena keeps the engine's data outside the Go heap, and freezes it for a snapshot.
//
// An Arena reserves one range of addresses, and a Ref is an offset into it:
//
//	0            256 GiB     512 GiB                   1 TiB
//	| small pages |  unused   | large blocks             |
//
// Where the system has fewer addresses to give, the range is halved, down to 128 GiB. Large blocks always have its upper half.
//
// A small page holds blocks of one size class. A large block has a power-of-two range of addresses
// to itself, of which only the part in use is resident, so it can grow in place. The reservation
// costs no memory. Only one goroutine at a time may use an Arena.
//
// # Why not the Go heap
//
// The collector would have to trace every key, and would need about as much memory again to work in. It never
// sees the arena, so nothing in there may be a Go pointer, and every block must be freed by hand. In return
// the memory in use is known to the byte, which is what maxmemory needs.
//
// # Snapshots
//
// A Go program cannot fork, so the arena does its own copy-on-write. After [Arena.Freeze], the first
// [Heap.Edit] of a small block, or of a page of a large one, keeps a copy, and frees wait. A [View] reads the
// copy where there is one, and so sees the moment of the freeze. Each slot is thawed once it has been saved,
// which gives its copies back early. Hence the one rule: write only through what Edit has just returned.
package arena
