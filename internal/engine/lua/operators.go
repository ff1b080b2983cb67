package lua

import "math"

// The names of the metamethods.
var (
	eventIndex, eventNewIndex, eventCall  = Const("__index"), Const("__newindex"), Const("__call")
	eventEqual, eventLess, eventLessEqual = Const("__eq"), Const("__lt"), Const("__le")
	eventToString, eventMetatable         = Const("__tostring"), Const("__metatable")
	eventMode, eventConcat                = Const("__mode"), Const("__concat")
	arithmeticEvents                      = [...]Value{
		opAdd: Const("__add"), opSubtract: Const("__sub"), opMultiply: Const("__mul"), opDivide: Const("__div"),
		opModulo: Const("__mod"), opPower: Const("__pow"), opNegate: Const("__unm"),
	}
)

// maxChain bounds the tables that one access goes through.
const maxChain = 100

// Operands are passed by address where an error may have to name them: see failOn.

func (vm *VM) metatable(v Value) *Table {
	if t := v.Table(); t != nil {
		return t.meta
	}
	if v.IsString() {
		return vm.stringMeta
	}
	return nil
}

// metamethod returns a value's handler for an event, or nil.
func (vm *VM) metamethod(v, event Value) Value {
	if meta := vm.metatable(v); meta != nil {
		return meta.Field(event)
	}
	return Nil
}

// eitherMetamethod returns the handler that the first of two operands has, or else the second.
func (vm *VM) eitherMetamethod(a, b, event Value) Value {
	if handler := vm.metamethod(a, event); !handler.IsNil() {
		return handler
	}
	return vm.metamethod(b, event)
}

// index returns object[key].
func (vm *VM) index(operand *Value, key Value) Value {
	vm.weigh(key)
	object := *operand
	for range maxChain {
		t := object.Table()
		if t != nil {
			if v := t.Get(key); !v.IsNil() || t.meta == nil {
				return v
			}
		}
		handler := vm.metamethod(object, eventIndex)
		switch {
		case handler.Function() != nil:
			return vm.invoke(handler, object, key)
		case !handler.IsNil():
			object = handler
		case t != nil:
			return Nil
		default:
			vm.failIndexing(operand, object)
		}
	}
	vm.fail("loop in gettable")
	return Nil
}

// assign does object[key] = v.
func (vm *VM) assign(operand *Value, key, v Value) {
	vm.weigh(key)
	object := *operand
	for range maxChain {
		t := object.Table()
		if t == nil {
			vm.failIndexing(operand, object)
		}
		if t.frozen {
			vm.fail(readOnly)
		}
		place, handler := vm.place(t, key), Nil
		if place.IsNil() && t.meta != nil {
			handler = t.meta.Field(eventNewIndex)
		}
		switch {
		case handler.IsNil():
			*place = v
			return
		case handler.Function() != nil:
			vm.invoke(handler, object, key, v)
			return
		}
		object = handler
	}
	vm.fail("loop in settable")
}

// failIndexing names the operand only if that is the object at fault, and not something in its chain.
func (vm *VM) failIndexing(operand *Value, object Value) {
	if operand.Table() != nil {
		operand = &object
	}
	vm.failOn(operand, "index")
}

// modulo has a conversion to keep the compiler from fusing the operations, which would round otherwise.
func modulo(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

func arithmetic(op opcode, a, b float64) float64 {
	switch op {
	case opAdd:
		return a + b
	case opSubtract:
		return a - b
	case opMultiply:
		return a * b
	case opDivide:
		return a / b
	case opModulo:
		return modulo(a, b)
	case opPower:
		return power(a, b)
	}
	return -a
}

// toNumber is ToNumber, with its work counted.
func (vm *VM) toNumber(v Value) (float64, bool) {
	vm.weigh(v)
	return ToNumber(v)
}

func (vm *VM) calculate(op opcode, left, right *Value) Value {
	a, leftIsNumber := vm.toNumber(*left)
	b, rightIsNumber := vm.toNumber(*right)
	if leftIsNumber && rightIsNumber {
		return Number(arithmetic(op, a, b))
	}
	handler := vm.eitherMetamethod(*left, *right, arithmeticEvents[op])
	if handler.IsNil() {
		if leftIsNumber {
			left = right
		}
		vm.failOn(left, "perform arithmetic on")
	}
	return vm.invoke(handler, *left, *right)
}

// length is # for what is not a table.
func (vm *VM) length(operand *Value) Value {
	if !operand.IsString() {
		vm.failOn(operand, "get length of")
	}
	return Int(len(operand.Text()))
}

func isText(v Value) bool { return v.IsNumber() || v.n&stringBit != 0 }

// concat joins the slots from first to last, from the right, and as many at once as are text.
func (vm *VM) concat(th *thread, first, last int) Value {
	for last > first {
		from := last + 1
		for from > first && isText(th.stack[from-1]) {
			from--
		}
		var joined Value
		if from < last {
			joined = vm.join(th.stack[from : last+1])
		} else {
			from = last - 1
			joined = vm.concatObjects(&th.stack[from], &th.stack[last])
		}
		th.stack[from] = joined
		last = from
	}
	return th.stack[first]
}

func (vm *VM) join(parts []Value) Value {
	size := 0
	for i, v := range parts {
		if v.IsNumber() {
			parts[i] = vm.numberText(v.Float())
		}
		size += len(parts[i].Text())
	}
	joined, rest := vm.newText(size)
	for _, v := range parts {
		rest = rest[copy(rest, v.Text()):]
	}
	return joined
}

func (vm *VM) concatObjects(left, right *Value) Value {
	handler := vm.eitherMetamethod(*left, *right, eventConcat)
	if handler.IsNil() {
		if isText(*left) {
			left = right
		}
		vm.failOn(left, "concatenate")
	}
	return vm.invoke(handler, *left, *right)
}

// sharedMetamethod returns the handler for a comparison, which both operands must have.
func (vm *VM) sharedMetamethod(a, b, event Value) Value {
	if handler := vm.metamethod(a, event); rawEqual(handler, vm.metamethod(b, event)) {
		return handler
	}
	return Nil
}

func (vm *VM) compare(op opcode, a, b Value) bool {
	switch op {
	case opLess:
		return vm.less(a, b, false)
	case opLessEqual:
		return vm.less(a, b, true)
	case opGreater:
		return vm.less(b, a, false)
	case opGreaterEqual:
		return vm.less(b, a, true)
	}
	vm.weigh(a)
	if equal := rawEqual(a, b); equal || a.Table() == nil || b.Table() == nil {
		return equal
	}
	handler := vm.sharedMetamethod(a, b, eventEqual)
	return !handler.IsNil() && vm.invoke(handler, a, b).Truthy()
}

func (vm *VM) less(a, b Value, orEqual bool) bool {
	switch {
	case a.IsNumber() && b.IsNumber():
		return a.Float() < b.Float() || orEqual && a.Float() == b.Float()
	case a.IsString() && b.IsString():
		vm.weigh(a)
		if orEqual {
			return a.Text() <= b.Text()
		}
		return a.Text() < b.Text()
	case a.Kind() != b.Kind():
		vm.fail("attempt to compare %s with %s", a.Kind(), b.Kind())
	case orEqual && !vm.sharedMetamethod(a, b, eventLessEqual).IsNil():
		return vm.invoke(vm.metamethod(a, eventLessEqual), a, b).Truthy()
	case !vm.sharedMetamethod(a, b, eventLess).IsNil():
		if orEqual {
			a, b = b, a
		}
		return vm.invoke(vm.metamethod(a, eventLess), a, b).Truthy() != orEqual
	}
	vm.fail("attempt to compare two %s values", a.Kind())
	return false
}
