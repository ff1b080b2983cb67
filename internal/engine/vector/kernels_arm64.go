package vector

// Go runs on no arm64 processor that lacks NEON.
func available() []instructionSet { return []instructionSet{plain, "NEON"} }

// The functions that may get piece after piece are not inlined, since Go can interrupt them at their entry.

//go:noinline
func countBlocks(b []byte) int { return countNEON(b) }

//go:noinline
func skipBlocks(b []byte, filler byte) int { return skipNEON(b, filler) }

//go:noinline
func applyBlocks(op Op, dst, a, b []byte) { applyNEON(op, dst, a, b) }

func raiseBlocks(numbers, packed []byte)            { raiseNEON(numbers, packed) }
func packBlocks(packed, numbers []byte)             { packNEON(packed, numbers) }
func tallyBlocks(numbers []byte, first byte) uint64 { return tallyNEON(numbers, first) }

func sumRunsBlocks(b []byte, limit int) (taken, sum int) { return sumRunsNEON(b, limit) }

//go:noescape
func countNEON(b []byte) int

//go:noescape
func skipNEON(b []byte, filler byte) int

//go:noescape
func applyNEON(op Op, dst, a, b []byte)

//go:noescape
func raiseNEON(numbers, packed []byte)

//go:noescape
func packNEON(packed, numbers []byte)

//go:noescape
func tallyNEON(numbers []byte, first byte) uint64

//go:noescape
func sumRunsNEON(b []byte, limit int) (taken, sum int)
