//go:build !amd64 && !arm64

package vector

func available() []instructionSet { return []instructionSet{plain} }

// With only the plain set, portion leaves nothing for these.
const noKernel = "vector: this architecture has no kernels"

func countBlocks([]byte) int                 { panic(noKernel) }
func skipBlocks([]byte, byte) int            { panic(noKernel) }
func applyBlocks(Op, []byte, []byte, []byte) { panic(noKernel) }
func raiseBlocks([]byte, []byte)             { panic(noKernel) }
func packBlocks([]byte, []byte)              { panic(noKernel) }
func tallyBlocks([]byte, byte) uint64        { panic(noKernel) }
func sumRunsBlocks([]byte, int) (int, int)   { panic(noKernel) }
