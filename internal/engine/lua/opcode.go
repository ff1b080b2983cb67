package lua

// An instruction works on the registers of its function. Below, A and B are those that a and b name. C is the
// register c or, if the instruction has the flag, the constant c. A jump goes c instructions on from the next.
type instruction struct {
	op   opcode
	a, b uint8
	flag bool
	c    int32
}

type opcode uint8

// many stands for a count of values that ends at the top of the stack.
const many = -1

const (
	opMove       opcode = iota // A = B
	opConstant                 // A = C
	opBool                     // A = flag, and jump
	opNil                      // b registers from A on = nil
	opGetUpvalue               // A = upvalue b
	opGetGlobal                // A = the global named C
	opGetField                 // A = B[C], for a constant string
	opGetIndex                 // A = B[C]
	opMethod                   // A, A+1 = B[C], B
	opNewTable                 // A = a table with room for c items, and b is the bits of its number of nodes
	opClosure                  // A = a closure of inner function c
	opAdd                      // A = B + C
	opSubtract
	opMultiply
	opDivide
	opModulo
	opPower
	opNegate // A = -B
	opNot
	opLength
	opConcat  // A = B .. up to .. C
	opTestSet // if B's truth is flag: A = B, and jump

	// Those above are all that set A alone.

	opSetUpvalue // upvalue b = A
	opSetGlobal  // fails, since globals are read-only
	opSetField   // A[C] = B, for a constant string
	opSetIndex   // A[C] = B
	opSetList    // A[c+1], ... = A+1, ...: b values or, with the flag, many

	opJump
	opTest  // if B's truth is flag, jump
	opEqual // if (A == C) is (b != 0), take the jump that follows, and otherwise skip it
	opLess
	opLessEqual
	opGreater
	opGreaterEqual

	opCall     // c results from A on = A(A+1, ...): b arguments or, with the flag, many
	opTailCall // the same in place of this function; an opReturn follows
	opReturn   // c values from A on
	opVarargs  // c values from A on = ...
	opClose    // ends the scope of the registers from A on

	opForPrepare // A -= A+2, and jump to the opForLoop
	opForLoop    // A += A+2; if A is within A+1: A+3 = A, and jump
	opIterate    // c results from A+3 on = A(A+1, A+2)
	opNextRound  // if A+3 is not nil: A+2 = A+3, and jump
)

func (i instruction) calls() bool { return i.op == opCall || i.op == opTailCall || i.op == opIterate }

// maxRegisters is what a function may use. With what opIterate adds, a byte can name them all.
const maxRegisters = 250

// A proto is a compiled function.
type proto struct {
	code      []instruction
	constants []Value
	inner     []*proto
	captures  []capture

	params, registers uint8
	variadic          bool
	leaf              bool // it has no instruction that calls
	needsArg          bool // it never says ..., so it has its further arguments in the local table arg

	// For messages:
	chunk  *chunk
	lines  []int32 // of each instruction
	locals []localName
}

// A chunk is what the functions of one source have in common.
type chunk struct {
	name string
	size int // of them all, in bytes
	mark uint32
}

// A capture says where a new closure finds an upvalue: in a register of the function that makes it, or among that one's upvalues.
type capture struct {
	name       string
	index      uint8
	inRegister bool
	assigned   bool // by this function, or one inside it
}

// A localName names a register for the instructions from start up to end.
type localName struct {
	name       string
	register   uint8
	start, end int32
}
