package lua

// LimitMemory lowers the limit, so that tests need not fill 2 GiB.
func (vm *VM) LimitMemory(bytes int) { vm.memory.limit, vm.memory.due = bytes, bytes }
