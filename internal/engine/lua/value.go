package lua

import (
	"fmt"
	"math"
	"unsafe"
)

// A Value is any value of Lua's. The zero Value is nil.
//
//	          p            n
//	nil       nil          0
//	boolean   its mark     0
//	number    numberMark   the double
//	string    the bytes    hash<<32 | length<<2 | hashedBit | stringBit
//	object    the object   its tag
//
// The tags are signalling NaNs, which no number is, so one comparison recognises a table or a function.
type Value struct {
	_ [0]func() // == would miss equal strings
	p unsafe.Pointer
	n uint64
}

// Only the addresses of these matter.
var numberMark, falseMark, trueMark, nullMark, emptyMark, deadMark byte

const (
	stringBit = 1
	hashedBit = 2

	tableTag    = 0x7FF0<<48 | 2
	functionTag = 0x7FF0<<48 | 4
	threadTag   = 0x7FF0<<48 | 6
	quietBit    = 1 << 51
)

var (
	// Nil is the absence of a value.
	Nil Value
	// Null is cjson.null, the only userdata.
	Null = Value{p: unsafe.Pointer(&nullMark)}
)

// A Kind is a type of Lua's.
type Kind uint8

// The kinds, in the order of kindNames.
const (
	NilKind Kind = iota
	BoolKind
	NumberKind
	StringKind
	TableKind
	FunctionKind
	ThreadKind
	UserDataKind
)

var kindNames = [...]Value{
	Const("nil"), Const("boolean"), Const("number"), Const("string"), Const("table"), Const("function"), Const("thread"), Const("userdata"),
}

// String returns what type does.
func (k Kind) String() string { return kindNames[k].Text() }

// Kind returns the value's type.
func (v Value) Kind() Kind {
	switch {
	case v.IsNumber():
		return NumberKind
	case v.n&stringBit != 0:
		return StringKind
	case v.n != 0:
		return TableKind + Kind((v.n-tableTag)/2)
	case v.p == nil:
		return NilKind
	case v.p == unsafe.Pointer(&nullMark):
		return UserDataKind
	}
	return BoolKind
}

// Bool returns a boolean as a Value.
func Bool(b bool) Value {
	if b {
		return Value{p: unsafe.Pointer(&trueMark)}
	}
	return Value{p: unsafe.Pointer(&falseMark)}
}

// Number returns any double as a Value.
func Number(f float64) Value {
	v := number(f)
	if math.IsNaN(f) {
		v.n |= quietBit
	}
	return v
}

// number is Number for the result of arithmetic, which is never a signalling NaN.
func number(f float64) Value { return Value{p: unsafe.Pointer(&numberMark), n: math.Float64bits(f)} }

// Int returns an integer as a Value.
func Int(n int) Value { return number(float64(n)) }

// Const returns a string of the program's own as a Value, which is quick as a key. It is neither copied nor counted.
func Const(s string) Value { return alias(s).hashed() }

// alias returns a string whose bytes are those of s.
func alias(s string) Value {
	if s == "" {
		return Value{p: unsafe.Pointer(&emptyMark), n: stringBit}
	}
	return Value{p: unsafe.Pointer(unsafe.StringData(s)), n: uint64(len(s))<<2 | stringBit}
}

// view returns bytes as a string, for as long as they do not change.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// hashed returns a string with its hash.
func (v Value) hashed() Value {
	if v.n&hashedBit == 0 {
		v.n = withHash(v)
	}
	return v
}

// withHash is apart so that hashed is inlined.
//
//go:noinline
func withHash(v Value) uint64 { return v.n | uint64(hash(v.Text()))<<32 | hashedBit }

// isShort reports whether v is a string that takes less than a step to read.
func (v Value) isShort() bool { return uint32(v.n)&^(4*bytesPerStep-2) == stringBit && !v.IsNumber() }

// IsNil reports whether v is nil.
func (v Value) IsNil() bool { return v.p == nil }

// IsNumber reports whether v is a number.
func (v Value) IsNumber() bool { return v.p == unsafe.Pointer(&numberMark) }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v.n&stringBit != 0 && !v.IsNumber() }

// Truthy reports whether v is neither nil nor false.
func (v Value) Truthy() bool { return v.p != nil && v.p != unsafe.Pointer(&falseMark) }

// Float returns the number that v must be.
func (v Value) Float() float64 { return math.Float64frombits(v.n) }

// Text returns the string that v must be. Its bytes may be used again after the run, so clone what must last.
func (v Value) Text() string { return unsafe.String((*byte)(v.p), uint32(v.n)>>2) }

// Table returns the table that v is, or nil.
func (v Value) Table() *Table {
	if v.n != tableTag {
		return nil
	}
	return (*Table)(v.p)
}

// Function returns the function that v is, or nil.
func (v Value) Function() *Function {
	if v.n != functionTag {
		return nil
	}
	return (*Function)(v.p)
}

func (v Value) thread() *thread {
	if v.n != threadTag {
		return nil
	}
	return (*thread)(v.p)
}

// Value returns the table as a Value.
func (t *Table) Value() Value { return Value{p: unsafe.Pointer(t), n: tableTag} }

// Value returns the function as a Value.
func (f *Function) Value() Value { return Value{p: unsafe.Pointer(f), n: functionTag} }

func (th *thread) value() Value { return Value{p: unsafe.Pointer(th), n: threadTag} }

func rawEqual(a, b Value) bool {
	switch {
	case a.IsNumber():
		return b.IsNumber() && a.Float() == b.Float()
	case a.n&stringBit != 0:
		return b.IsString() && a.Text() == b.Text()
	}
	return a.p == b.p && a.n == b.n
}

// Describe returns the text of any value, without asking a metatable.
func Describe(v Value) string {
	switch kind := v.Kind(); kind {
	case NilKind:
		return "nil"
	case BoolKind:
		return fmt.Sprint(v.Truthy())
	case NumberKind, StringKind:
		text, _ := ToString(v)
		return text
	case UserDataKind:
		return "userdata: (nil)"
	default:
		return fmt.Sprintf("%s: %p", kind, v.p)
	}
}
