package lua

// A step is about one round of a short loop, or one call. A script that takes fewer than stepsPerCheck
// never causes a look at the clock.
const (
	stepsPerCheck = 1024
	bytesPerStep  = 256
	placesPerStep = 8 // values copied or looked at, or instructions passed
)

// Spend counts work, and raises an error if the script must stop.
func (vm *VM) Spend(steps int) {
	vm.steps -= steps
	if vm.steps < 0 {
		vm.interrupt()
	}
}

// Extend counts the work of adding a piece to a string, and raises an error if that would be too long.
func (vm *VM) Extend(size, more int) {
	if more > MaxString-size {
		vm.Fail("resulting string too large")
	}
	vm.Spend(1 + more/bytesPerStep)
}

// weigh spends the work of reading a long string. Code without a loop or a call may read very many.
func (vm *VM) weigh(v Value) {
	if uint32(v.n)>>2 >= bytesPerStep { // a length, if it is a string: so small a test is inlined
		vm.weighLong(v)
	}
}

func (vm *VM) weighLong(v Value) {
	if v.IsString() {
		vm.Spend(len(v.Text()) / bytesPerStep)
	}
}

func (vm *VM) interrupt() {
	vm.steps = stepsPerCheck
	if err := vm.Interrupt(); err != nil {
		vm.halt(err)
	}
}

// halt ends the script in a way that it cannot catch.
func (vm *VM) halt(why error) {
	vm.stop = why
	vm.Raise(Nil)
}
