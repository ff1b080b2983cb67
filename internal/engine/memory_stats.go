package engine

// A MemoryHost is a Host that can say what memory the program takes besides the engine's.
type MemoryHost interface {
	Overhead() Overhead
}

// Overhead is the memory of a host, in bytes. What it does not know is 0.
type Overhead struct {
	Resident int64 // the whole process
	Runtime  int64 // Go's heap and stacks, which hold the following
	Clients  int64
	Peers    int64
	Backlog  int64
}

// Memory says where the bytes are.
type Memory struct {
	Data    int64 // what counts against the limit
	Limit   int64
	Copies  int64 // that a running snapshot keeps alive
	Peak    int64 // of Data and Copies together, as seen at each Tick
	Idle    int64 // resident in the arena, and in no block
	Surplus int64 // of Idle, what a compaction could give back
	Stuck   int64 // in the pages that the last compaction could not empty
	Overhead

	Compacting  bool
	OutOfMemory bool
}

// Memory returns where the bytes are now.
func (e *Engine) Memory() Memory {
	a := e.space.Arena
	e.eviction.peak = max(e.eviction.peak, a.Used())
	m := Memory{
		Data: a.Data(), Limit: a.Limit, Copies: a.Used() - a.Data(), Peak: e.eviction.peak, Idle: a.Idle(), Surplus: a.Surplus(),
		Stuck: e.space.Stuck(), Compacting: e.space.Compacting(), OutOfMemory: e.outOfMemory(),
	}
	if host, ok := e.options.Host.(MemoryHost); ok {
		m.Overhead = host.Overhead()
	}
	return m
}

// Moves returns how many blocks compactions have moved.
func (e *Engine) Moves() int64 { return e.space.Arena.Moves() }

// Compact begins to move blocks out of sparse pages, however few those are. Reclaim carries it out.
func (e *Engine) Compact() { e.space.Compact() }

// Memory is the engine's.
func (c *Call) Memory() Memory { return c.engine.Memory() }

// Compact is the engine's.
func (c *Call) Compact() { c.engine.Compact() }

// QueuedBytes returns the memory in the session's open transaction.
func (s *Session) QueuedBytes() int { return s.tx.bytes }

// PeakSize returns the most bytes that the data has been seen to take, this moment included.
func (e *Engine) PeakSize() int64 {
	e.eviction.peak = max(e.eviction.peak, e.space.Arena.Used())
	return e.eviction.peak
}
