package netloop

// BatchSize is the most transfers in a Batch. It leaves each a small share of the call's cost, and
// keeps the first socket's bytes from waiting long for the last's.
const BatchSize = 32

// LeastRoom is the room for a socket's first read, and for one after a small one.
const LeastRoom = 2 << 10

// A Transfer is one Socket.Read or Socket.Write, and its results.
type Transfer struct {
	Socket Socket
	Buf    []byte

	N   int
	Err error
}

// NextRoom returns how much room to give the socket's next read: twice what has come, or the most if this
// one was too small. The reads of a Batch need their room all at once, so each gets no more than is likely.
func (t *Transfer) NextRoom(most int) int {
	if t.N == len(t.Buf) {
		return most
	}
	return min(max(2*t.N, LeastRoom), most)
}

// A Batch collects the reads, or the writes, that a Poller makes in one system call where the system can.
// For a small request, entering the kernel and coming back to cold caches costs more than the command does.
type Batch[Owner any] struct {
	Transfers []Transfer
	Owners    []Owner // of each
}

// Add adds a transfer to a Batch that is not Full.
func (b *Batch[Owner]) Add(owner Owner, s Socket, buf []byte) {
	b.Transfers, b.Owners = append(b.Transfers, Transfer{Socket: s, Buf: buf}), append(b.Owners, owner)
}

// Full reports whether the Batch has BatchSize transfers.
func (b *Batch[Owner]) Full() bool { return len(b.Transfers) == BatchSize }

// Reset empties the Batch.
func (b *Batch[Owner]) Reset() {
	clear(b.Transfers)
	clear(b.Owners)
	b.Transfers, b.Owners = b.Transfers[:0], b.Owners[:0]
}

// Read fills in the results of reading the sockets of a Batch, which need not be among those watched.
func (p *Poller) Read(transfers []Transfer) {
	done := p.submit(transfers, false)
	for i := range transfers {
		t := &transfers[i]
		if i >= done {
			t.N, t.Err = read(t.Socket, t.Buf)
		}
		t.N, t.Err = readResult(t.N, t.Err)
	}
}

// Write is Read for writing.
func (p *Poller) Write(transfers []Transfer) {
	done := p.submit(transfers, true)
	for i := range transfers {
		t := &transfers[i]
		if i >= done {
			t.N, t.Err = write(t.Socket, t.Buf)
		}
		t.N, t.Err = withoutRetry(t.N, t.Err)
	}
}
