package netpoll

// BatchSize is the most ops in a Batch. It leaves each a small share of the call's cost, and
// keeps the first socket's bytes from waiting long for the last's.
const BatchSize = 32

// LeastRoom is the room for a socket's first read, and for one after a small one.
const LeastRoom = 2 << 10

// An Op is one Conn.Read or Conn.Write, and its results.
type Op struct {
	Conn Conn
	Buf  []byte

	N   int
	Err error

	wire   []byte // what the system reads into or writes: Buf, unless there is TLS
	filled bool   // the read has used all its room
}

func (t *Op) beginRead() {
	t.wire = t.Buf
	if tls := t.Conn.tls; tls != nil {
		t.wire = t.Buf[tls.Held():]
	}
}

// endRead turns the system's results into the Op's.
func (t *Op) endRead() {
	t.N, t.Err = readResult(t.N, t.Err)
	t.filled = t.N == len(t.wire)
	tls := t.Conn.tls
	if tls == nil {
		return
	}
	if t.N > 0 {
		t.N = tls.Open(t.Buf[:tls.Held()+t.N])
		t.Conn.announceEnd()
	}
	if t.N == 0 && tls.Err() != nil {
		t.Err = tls.Err()
	}
}

func (t *Op) beginWrite() {
	t.wire = t.Buf
	if tls := t.Conn.tls; tls != nil {
		t.wire, _ = tls.Seal(t.Buf) // endWrite meets the error again
	}
}

// endWrite turns the system's results into the Op's. With TLS only the start of a long write was in the batch.
func (t *Op) endWrite() {
	t.N, t.Err = withoutRetry(t.N, t.Err)
	tls := t.Conn.tls
	if tls == nil || t.Err != nil {
		return
	}
	hasRoom := t.N == len(t.wire)
	t.N = tls.Sent(t.N, t.Buf)
	if hasRoom {
		t.N, t.Err = t.Conn.writeSealed(t.Buf, t.N)
	}
}

// NextRoom returns how much room to give the socket's next read: twice what has come, or the most if this
// one was too small. The reads of a Batch need their room all at once, so each gets no more than is likely.
func (t *Op) NextRoom(most int) int {
	if t.filled {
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
func (b *Batch[Owner]) Add(owner Owner, c Conn, buf []byte) {
	b.Ops = append(b.Ops, Op{Conn: c, Buf: buf})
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
	for i := range ops {
		ops[i].beginRead()
	}
	done := p.submit(ops, false)
	for i := range ops {
		t := &ops[i]
		if i >= done {
			t.N, t.Err = read(t.Conn.Socket, t.wire)
		}
		t.endRead()
	}
}

// Write is Read for writing.
func (p *Poller) Write(ops []Op) {
	for i := range ops {
		ops[i].beginWrite()
	}
	done := p.submit(ops, true)
	for i := range ops {
		t := &ops[i]
		if i >= done {
			t.N, t.Err = write(t.Conn.Socket, t.wire)
		}
		t.endWrite()
	}
}
