package lua

// A VM is a set of read-only globals, and what runs functions among them. Only one goroutine at a time may use it.
type VM struct {
	// Interrupt is called every so often while a script runs. An error ends the script, which cannot catch it.
	Interrupt func() error
	// Kept returns the values that outlast a run, so that the memory which they hold is counted.
	Kept func() []Value
	// Lenient lets Compile accept what Lua 5.1 refuses, but stored libraries may contain: see docs/scripting.md.
	Lenient bool

	globals                   *Table
	params                    []Value          // the globals that Run sets
	names                     map[string]Value // of the globals and of the libraries' members
	stringLibrary, stringMeta *Table
	nextField, nextItem       *Function // the generators of pairs and ipairs

	main    *thread
	thread  *thread // the running one
	nesting int
	steps   int // until the next Interrupt

	thrown  Value
	raising bool  // thrown is on its way up Go's stack
	stop    error // why no pcall may catch it

	memory account
	region *region // reused during a transient run, and otherwise none
	reused *region
	none   region
	buffer []byte
	random rand48
}

// New returns a VM with the standard library. If it has params, Run sets those globals instead of passing arguments.
func New(params ...string) *VM {
	vm := &VM{names: map[string]Value{}, main: &thread{}, memory: account{limit: maxMemory, due: maxMemory}}
	vm.thread = vm.main
	vm.region = &vm.none
	vm.random.seed(0)
	vm.globals = vm.strict(vm.NewTable(0, 0))
	for _, name := range params {
		vm.params = append(vm.params, vm.name(name))
		vm.Set(vm.globals, vm.name(name), Bool(false))
	}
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

// Run calls a function with a table of strings for each list, and returns its first result. That is valid until
// Release, which must follow. A run may be transient if the function is [Stateless] and no builtin keeps a value.
func (vm *VM) Run(f *Function, transient bool, lists ...[][]byte) (result Value, failure *Failure) {
	if transient {
		if vm.reused == nil {
			vm.reused = newRegion()
		}
		vm.region = vm.reused
	}
	vm.memory.lasting = vm.memory.counted
	vm.steps = stepsPerCheck
	th := vm.main
	returned := vm.guard(func() {
		vm.push(th, f.Value())
		for i, list := range lists {
			vm.pushList(list)
			if i < len(vm.params) {
				th.top--
				vm.globals.findName(vm.params[i]).value = th.stack[th.top]
			}
		}
		vm.call(th, 0, 1)
	})
	if !returned {
		return Nil, &Failure{Value: vm.thrown, Stop: vm.stop, Line: th.line()}
	}
	return th.stack[0], nil
}

func (vm *VM) pushList(list [][]byte) {
	t := vm.NewTable(len(list), 0)
	vm.push(vm.main, t.Value())
	for i, item := range list {
		t.items[i] = vm.NewBytes(item)
	}
}

// Release drops all that a run has left behind.
func (vm *VM) Release() {
	const keptSlots, keptFrames = 4096, 32
	th := vm.main
	th.closeUpvalues(0)
	if len(th.stack) > keptSlots || cap(th.frames) > keptFrames {
		*th = thread{}
	}
	clear(th.stack[:th.room])
	clear(th.frames[:cap(th.frames)])
	*th = thread{stack: th.stack, frames: th.frames[:0]}
	for _, name := range vm.params {
		vm.globals.findName(name).value = Bool(false)
	}
	vm.thrown, vm.stop = Nil, nil
	if vm.region == vm.reused {
		vm.region.reset()
		vm.region = &vm.none
		vm.memory.counted = vm.memory.lasting
	}
}
