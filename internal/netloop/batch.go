package netloop

// BatchSize is the most transfers in a Batch. More save next to nothing, and let the first socket's
// bytes leave the cache before they are used.
const BatchSize = 32

// A Transfer is one Socket.Read or Socket.Write, and its results.
type Transfer struct {
	Socket Socket
	Buf    []byte

	N   int
	Err error
}

// A Batch reads or writes several sockets in one system call, where the system can. For a small request,
// entering the kernel and coming back to cold caches costs more than the command does.
// The zero value is ready to use.
type Batch struct {
	submitter submitter
}

// Read fills in the results of reading each socket, of at most BatchSize.
func (b *Batch) Read(transfers []Transfer) {
	done := b.submitter.submit(transfers, false)
	for i := range transfers {
		t := &transfers[i]
		if i >= done {
			t.N, t.Err = read(t.Socket, t.Buf)
		}
		t.N, t.Err = readResult(t.N, t.Err)
	}
}

// Write is Read for writing.
func (b *Batch) Write(transfers []Transfer) {
	done := b.submitter.submit(transfers, true)
	for i := range transfers {
		t := &transfers[i]
		if i >= done {
			t.N, t.Err = write(t.Socket, t.Buf)
		}
		t.N, t.Err = withoutRetry(t.N, t.Err)
	}
}

// Close releases the Batch.
func (b *Batch) Close() { b.submitter.close() }
