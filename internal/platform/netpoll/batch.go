package netpoll

// BatchSize is the most ops in a Batch. It leaves each a small share of the call's cost, and
// keeps the first socket's bytes from waiting long for the last's.
const BatchSize = 32

// LeastRoom is the room for a socket's first read, and for one after a small one.
const LeastRoom = 2 << 10

// An Op is one Socket.Read or Socket.Write, and its results.
type Op struct {
	Socket Socket
	Buf    []byte

	N   int
	Err error
}

// NextRoom returns how much room to give the socket's next read: twice what has come, or the most if this
// one was too small. The reads of a Batch need their room all at once, so each gets no more than is likely.
func (t *Op) NextRoom(most int) int {
	if t.N == len(t.Buf) {
		return most
	}
	return min(max(2*t.N, LeastRoom), most)
}

// A Batch collects the reads, or the writes, that a Poller makes in one system call where the system can.
// For a small request, entering the kernel and coming back to cold caches costs more than the command does.
type Batch[Owner any] struct {
	Ops    []Op
	Owners []Owner // of each
}

// Add adds a transfer to a Batch that is not Full.
func (b *Batch[Owner]) Add(owner Owner, s Socket, buf []byte) {
	b.Ops = append(b.Ops, Op{Socket: s, Buf: buf})
	b.Owners = append(b.Owners, owner)
}

// Full reports whether the Batch has BatchSize ops.
func (b *Batch[Owner]) Full() bool { return len(b.Ops) == BatchSize }

// Reset empties the Batch.
func (b *Batch[Owner]) Reset() {
	clear(b.Ops)
	clear(b.Owners)
	b.Ops, b.Owners = b.Ops[:0], b.Owners[:0]
}

// Read fills in the results of reading the sockets of a Batch, which need not be among those watched.
func (p *Poller) Read(ops []Op) {
	done := p.submit(ops, false)
	for i := range ops {
		t := &ops[i]
		if i >= done {
			t.N, t.Err = read(t.Socket, t.Buf)
		}
		t.N, t.Err = readResult(t.N, t.Err)
	}
}

// Write is Read for writing.
func (p *Poller) Write(ops []Op) {
	done := p.submit(ops, true)
	for i := range ops {
		t := &ops[i]
		if i >= done {
			t.N, t.Err = write(t.Socket, t.Buf)
		}
		t.N, t.Err = withoutRetry(t.N, t.Err)
	}
}
