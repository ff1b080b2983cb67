package lua

import (
	"errors"
	"unsafe"
)

const (
	// MaxString is the longest string that a script can have.
	MaxString = 512 << 20
	maxMemory = 2 << 30

	valueSize    = int(unsafe.Sizeof(Value{}))
	nodeSize     = int(unsafe.Sizeof(node{}))
	tableSize    = int(unsafe.Sizeof(Table{}))
	functionSize = int(unsafe.Sizeof(Function{}))
	upvalueSize  = int(unsafe.Sizeof(upvalue{}))
	threadSize   = int(unsafe.Sizeof(thread{}))
	frameSize    = int(unsafe.Sizeof(frame{}))
	pointerSize  = int(unsafe.Sizeof(uintptr(0)))
)

// ErrMemory stops a script that holds too much.
var ErrMemory = errors.New("ERR not enough memory: a script may use 2 GiB")

// An account is the count of a VM's memory.
type account struct {
	limit   int
	counted int // what the last census found, and all that has been allocated since
	lasting int // the part of that which was there before a transient run
	due     int // the count at which a census is taken
	census  uint32
}

// charge counts an allocation before it is made, and stops the script if there is no room for it.
func (vm *VM) charge(size int) {
	vm.steps -= size / bytesPerStep
	vm.memory.counted += size
	if vm.memory.counted > vm.memory.due {
		vm.collect(size)
	}
}

// A slab hands out zeroed items: its own while they last, and then new ones.
type slab[T any] struct {
	items []T
	used  int
}

func (s *slab[T]) take(n int) []T {
	if n > len(s.items)-s.used {
		return make([]T, n)
	}
	s.used += n
	return s.items[s.used-n : s.used : s.used]
}

func (s *slab[T]) reset() {
	if s.used > 0 {
		clear(s.items[:s.used])
		s.used = 0
	}
}

// A region is the memory that transient runs take first, and use again. The zero region has none.
type region struct {
	bytes     slab[byte]
	values    slab[Value]
	nodes     slab[node]
	tables    slab[Table]
	functions slab[Function]
	upvalues  slab[upvalue]
	captures  slab[*upvalue]
}

// newRegion returns about 1 MiB, which holds a reply of ten thousand strings or a document of two thousand tables.
func newRegion() *region {
	return &region{
		bytes:     slab[byte]{items: make([]byte, 256<<10)},
		values:    slab[Value]{items: make([]Value, 20<<10)},
		nodes:     slab[node]{items: make([]node, 8<<10)},
		tables:    slab[Table]{items: make([]Table, 2<<10)},
		functions: slab[Function]{items: make([]Function, 256)},
		upvalues:  slab[upvalue]{items: make([]upvalue, 256)},
		captures:  slab[*upvalue]{items: make([]*upvalue, 1024)},
	}
}

func (r *region) reset() {
	r.bytes.used = 0 // each string is written in full
	r.values.reset()
	r.nodes.reset()
	r.tables.reset()
	r.functions.reset()
	r.upvalues.reset()
	r.captures.reset()
}

func (vm *VM) newValues(n int) []Value {
	vm.charge(n * valueSize)
	return vm.region.values.take(n)
}

func (vm *VM) newNodes(fields int) []node {
	n := powerOfTwo(fields)
	vm.charge(n * nodeSize)
	return vm.region.nodes.take(n)
}

// newText returns a string of some size, and its bytes, all of which the caller must write.
func (vm *VM) newText(size int) (Value, []byte) {
	if size > MaxString {
		vm.Fail("resulting string too large")
	}
	vm.charge(size)
	text := vm.region.bytes.take(size)
	return alias(view(text)), text
}

// NewString returns a copy of s as a Value. A part of a string is a copy too, or it would keep the whole alive uncounted.
func (vm *VM) NewString(s string) Value {
	v, text := vm.newText(len(s))
	copy(text, s)
	return v
}

// NewBytes is NewString for bytes.
func (vm *VM) NewBytes(b []byte) Value { return vm.NewString(view(b)) }

// Buffer lends an empty buffer for making a string, which Finish takes back.
func (vm *VM) Buffer() []byte {
	buffer := vm.buffer
	vm.buffer = nil
	return buffer[:0]
}

// Finish returns what is in a buffer as a string.
func (vm *VM) Finish(buffer []byte) Value {
	const kept = 256 << 10
	if cap(buffer) <= kept {
		vm.buffer = buffer
	}
	return vm.NewBytes(buffer)
}
