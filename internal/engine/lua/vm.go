package lua

import (
	"fmt"
	"sync"

	glua "github.com/yuin/gopher-lua"
)

// The values.
type (
	// A Value is any of the following, or Nil.
	Value = glua.LValue
	// A String is any bytes.
	String = glua.LString
	// A Number is a double.
	Number = glua.LNumber
	// A Bool is true or false.
	Bool = glua.LBool
	// A Table must be read and written by position only through Item, SetItem and Len.
	Table = glua.LTable
	// A Function is a closure, or a function of Go.
	Function = glua.LFunction
	// UserData is opaque to scripts.
	UserData = glua.LUserData
)

// Nil is the absence of a value.
var Nil = glua.LNil

// Past each of these limits a script gets an error that it can catch.
const (
	maxNesting    = 200   // of protected calls and coroutines, as in Lua
	deepFrames    = 20000 // of calls, as in Lua, in the first few of those levels
	deepLevels    = 4
	shallowFrames = 500 // in the others, so that all together fit Go's stack
	maxRegisters  = 1 << 20
	maxResults    = 8000 // of one call, as in Lua

	// MaxString is the longest string that a script can make.
	MaxString = 512 << 20
)

// arrayLimit is the first index that a table keeps in its hash part. Below it gopher-lua fills every
// gap, so that with its own limit t[60000000] = 1 takes a gigabyte.
const arrayLimit = 1 << 16

var limitArrays = sync.OnceFunc(func() { glua.MaxArrayIndex = arrayLimit })

// A VM is a set of read-only globals, and what runs functions among them. Only one goroutine at a time may use it.
type VM struct {
	// Interrupt is called every so often while a script runs. An error ends the script, which cannot catch it.
	Interrupt func() error

	root *glua.LState
	// env is what compiled code sees: the globals, the members of libraries under names such as
	// "math.floor", and the operators. Scripts get no reference to it.
	env     *Table
	globals *Table
	frozen  map[*Table]*Table // the contents of each read-only table, which itself is empty
	strings Value             // what getmetatable shows of a string

	params []string // globals that have a value for the length of one Run
	args   []Value

	entry      *Function
	idle       [2][]*glua.LState // deep and shallow threads
	nesting    int
	line       int // of the last error
	stop       error
	outside    bool // the program around the VM is running
	budget     budget
	coroutines coroutines
	random     rand48
}

// New returns a VM with the standard library. The params are the globals whose values Run takes.
func New(params ...string) *VM {
	limitArrays()
	vm := &VM{params: params, frozen: map[*Table]*Table{}}
	vm.root = glua.NewState(glua.Options{
		SkipOpenLibs: true, MinimizeStackMemory: true, IncludeGoStackTrace: true,
		RegistrySize: 128, RegistryGrowStep: 4096, RegistryMaxSize: maxRegisters,
	})
	vm.env, vm.globals = vm.root.Env, NewTable(0)
	vm.env.Metatable = Record("__index", vm.Func("?", missingGlobal))
	vm.globals.Metatable = vm.env.Metatable
	vm.entry = vm.root.NewFunction(vm.enter)
	vm.random.seed(0)
	vm.openOperators()
	vm.openBase()
	vm.openString()
	vm.openTable()
	vm.openMath()
	vm.openCoroutine()
	return vm
}

// A Failure is an error that a script did not catch.
type Failure struct {
	Value Value // what was raised, unless it was stopped
	Stop  error // what Interrupt returned, or ErrMemory
	Line  int
}

// Run calls a function, and returns its first result.
func (vm *VM) Run(f *Function, args ...Value) (result Value, failure *Failure) {
	vm.args = append(vm.args, args...)
	vm.budget = budget{}
	th := vm.takeThread()
	th.Push(f)
	for _, arg := range args {
		th.Push(arg)
	}
	ok := vm.protect(th)
	result = th.Get(1)
	if !ok || vm.stop != nil {
		failure = &Failure{Value: result, Stop: vm.stop, Line: vm.line}
	}
	vm.releaseThread(th)
	if len(vm.coroutines.started) > 0 {
		vm.endCoroutines()
	}
	if !vm.budget.nextWeighing.IsZero() { // a long script may have left large stacks
		vm.idle = [2][]*glua.LState{}
	}
	clear(vm.args)
	vm.args, vm.stop = vm.args[:0], nil
	return result, failure
}

// takeThread returns an empty stack. Each protected call runs on one of its own, because an error
// makes gopher-lua detach the upvalues of the whole stack, and not only of the calls that it ends.
func (vm *VM) takeThread() *glua.LState {
	class := min(vm.nesting/deepLevels, 1)
	vm.nesting++
	if idle := vm.idle[class]; len(idle) > 0 {
		vm.idle[class] = idle[:len(idle)-1]
		return idle[len(idle)-1]
	}
	vm.root.Options.CallStackSize = [...]int{deepFrames, shallowFrames}[class]
	th, _ := vm.root.NewThread()
	return th
}

func (vm *VM) releaseThread(th *glua.LState) {
	th.SetTop(0)
	vm.nesting--
	class := 1
	if th.Options.CallStackSize == deepFrames {
		class = 0
	}
	vm.idle[class] = append(vm.idle[class], th)
}

// protect calls the function on a thread with the arguments above it, and leaves there its results or its error.
func (vm *VM) protect(th *glua.LState) bool {
	th.Insert(vm.entry, 1)
	err := th.PCall(th.GetTop()-1, glua.MultRet, nil)
	if err == nil {
		return true
	}
	if vm.outside { // gopher-lua has caught a panic that is none of the script's making
		panic(err)
	}
	th.Push(err.(*glua.ApiError).Object) //nolint:errorlint // PCall returns nothing else
	return false
}

// enter is the first call on a thread.
func (vm *VM) enter(th *glua.LState) int {
	th.Panic = raise
	defer vm.leave(th)
	th.Call(th.GetTop()-1, glua.MultRet)
	return th.GetTop()
}

// raise spares gopher-lua its traceback, which takes memory for each tail call ever made.
func raise(th *glua.LState) { panic(&glua.ApiError{Object: th.Get(-1), StackTrace: "-"}) }

// leave notes where an error was raised. A full stack is a plain panic in gopher-lua, and becomes an error here.
func (vm *VM) leave(th *glua.LState) {
	if vm.outside {
		return
	}
	fault := recover()
	if fault == nil {
		return
	}
	if _, line := position(th, 0); line > 0 {
		vm.line = line
	}
	if _, raised := fault.(*glua.ApiError); raised {
		panic(fault)
	}
	if _, overflow := fault.(string); overflow {
		fault = "stack overflow"
	}
	th.Error(String(fmt.Sprint(fault)), 0)
}

// position returns the chunk and line of the first Lua function at or above a level of the stack.
func position(th *glua.LState, level int) (chunk string, line int) {
	const reach = 16 // of Go functions that call each other
	for end := level + reach; level < end; level++ {
		frame, found := th.GetStack(level)
		if !found {
			break
		}
		_, _ = th.GetInfo("Sl", frame, nil)
		if frame.CurrentLine > 0 { // fails only for a wrong letter
			return frame.Source, frame.CurrentLine
		}
	}
	return "", 0
}

// Outside says that the program around the VM runs from now on, or has returned. A panic of that
// program stays a panic, and does not become a script's error.
func (vm *VM) Outside(now bool) { vm.outside = now }
