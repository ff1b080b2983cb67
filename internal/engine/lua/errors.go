package lua

import (
	"fmt"
	"slices"
	"strings"
)

// fail raises an error of the interpreter, with the position of the running function if that is Lua's.
func (vm *VM) fail(format string, args ...any) { vm.failAt(0, fmt.Sprintf(format, args...)) }

// Fail raises an error of a builtin, with the position of its caller. As in C, a zero byte ends the text.
func (vm *VM) Fail(format string, args ...any) {
	message, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\x00")
	vm.failAt(1, message)
}

func (vm *VM) failAt(level int, message string) {
	if fr := vm.thread.level(level); fr != nil && fr.function.proto != nil {
		message = fmt.Sprintf("%s:%d: %s", fr.function.proto.chunk.name, fr.line(), message)
	}
	vm.Raise(vm.NewString(message[:min(len(message), MaxString)]))
}

// level returns the frame that lies some calls below the running one, or nil if it has given way to a tail call.
func (th *thread) level(level int) *frame {
	for i := len(th.frames) - 1; i >= 0 && level >= 0; i-- {
		if level == 0 {
			return &th.frames[i]
		}
		level -= 1 + th.frames[i].replaced
	}
	return nil
}

func (fr *frame) line() int { return int(fr.function.proto.lines[max(fr.pc-1, 0)]) }

// line returns that of the innermost function of Lua.
func (th *thread) line() int {
	for _, fr := range slices.Backward(th.frames) {
		if fr.function.proto != nil {
			return fr.line()
		}
	}
	return 0
}

// failOn raises the error for an operand of the wrong type. One that lies in a register is called by its variable's name.
func (vm *VM) failOn(operand *Value, action string) {
	if th := vm.thread; len(th.frames) > 0 && th.frame().function.proto != nil {
		fr := th.frame()
		for register := range fr.function.proto.registers {
			if operand != &th.stack[fr.base+int(register)] {
				continue
			}
			if kind, name := vm.origin(fr, register); kind != "" {
				vm.fail("attempt to %s %s '%s' (a %s value)", action, kind, name, operand.Kind())
			}
		}
	}
	vm.fail("attempt to %s a %s value", action, operand.Kind())
}

// calleeName returns how the running builtin was called.
func (vm *VM) calleeName() (kind, name string) {
	if fr := vm.thread.level(1); fr != nil && fr.function.proto != nil {
		if i := fr.function.proto.code[fr.pc-1]; i.calls() {
			kind, name = vm.origin(fr, i.a)
		}
	}
	if kind == "" {
		return "", "?"
	}
	return kind, name
}

// origin returns the kind and the name of the variable whose value is in a register, or nothing. It reads that from
// the code, so that scripts without errors pay nothing for it.
func (vm *VM) origin(fr *frame, register uint8) (kind, name string) {
	p, pc := fr.function.proto, fr.pc-1
	vm.steps -= (len(p.code) + len(p.locals)) / placesPerStep
	if name, found := p.localAt(pc, register); found {
		return "local", name
	}
	writer := p.lastWriter(pc, register)
	if writer < 0 {
		return "", ""
	}
	switch i := p.code[writer]; i.op {
	case opMove:
		if name, found := p.localAt(writer, i.b); found {
			return "local", name
		}
	case opGetUpvalue:
		return "upvalue", p.captures[i.b].name
	case opGetGlobal:
		return "global", p.constants[i.c].Text()
	case opGetField:
		return "field", p.constants[i.c].Text()
	case opGetIndex:
		return "field", "?"
	case opMethod:
		return "method", p.constants[i.c].Text()
	}
	return "", ""
}

func (p *proto) localAt(pc int, register uint8) (string, bool) {
	for _, l := range p.locals {
		if l.register == register && int(l.start) <= pc && pc < int(l.end) {
			return l.name, true
		}
	}
	return "", false
}

// lastWriter returns the last instruction before pc that sets a temporary, on the way that takes each forward jump, or -1.
func (p *proto) lastWriter(pc int, register uint8) int {
	writer := -1
	for at := 0; at < pc; at++ {
		i := p.code[at]
		if i.sets(register) {
			writer = at
		}
		if jumps := i.op == opJump || i.op == opTest || i.op == opTestSet; jumps && i.c > 0 && at+int(i.c) < pc {
			at += int(i.c)
		}
	}
	return writer
}

func (i instruction) sets(register uint8) bool {
	switch i.op {
	case opTest: // an opTestSet that has no need to copy
		return register == i.b
	case opNil:
		return register-i.a < i.b
	case opCall, opIterate:
		return register >= i.a
	case opVarargs:
		return register == i.a || register > i.a && i.c != 1
	}
	return i.op <= opTestSet && i.a == register
}
