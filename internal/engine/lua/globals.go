package lua

import (
	"maps"
	"slices"
)

const (
	readOnly      = "Attempt to modify a readonly table"
	missingGlobal = "Script attempted to access nonexistent global variable '%s'"
)

// Members are the contents of a library.
type Members map[string]Value

// Funcs makes members of builtins.
func Funcs(builtins map[string]Builtin) Members {
	members := Members{}
	for name, f := range builtins {
		members[name] = Func(f)
	}
	return members
}

// name returns the one Value that the VM has for a name of its own.
func (vm *VM) name(text string) Value {
	if _, known := vm.names[text]; !known {
		vm.names[text] = Const(text)
	}
	return vm.names[text]
}

// Fill sets members in a table, and returns it.
func (vm *VM) Fill(t *Table, members Members) *Table {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		vm.Set(t, vm.name(name), members[name])
	}
	return t
}

func (vm *VM) frozen(members Members) *Table {
	t := vm.Fill(vm.NewTable(0, 0), members)
	t.frozen = true
	return t
}

// Library makes members a read-only table, and that a global under each of the names.
func (vm *VM) Library(members Members, names ...string) *Table {
	library := vm.frozen(members)
	for _, name := range names {
		vm.Set(vm.globals, vm.name(name), library.Value())
	}
	return library
}

// strict makes a table read-only, and reading a key that it lacks an error.
func (vm *VM) strict(t *Table) *Table {
	t.frozen = true
	t.meta = vm.frozen(Funcs(map[string]Builtin{"__index": func(c Call) int {
		name, ok := ToString(c.Arg(2))
		if !ok {
			c.Fail("Second argument to luaProtectedTableError must be a string or number")
		}
		c.Fail(missingGlobal, name)
		return 0
	}}))
	return t
}

// A Confinement is a smaller set of globals, which can stand in for a VM's own.
type Confinement struct {
	vm      *VM
	globals *Table
}

// Confine returns a Confinement whose only global is a library, under each of the names.
func (vm *VM) Confine(members Members, names ...string) *Confinement {
	c := &Confinement{vm, vm.strict(vm.NewTable(0, 0))}
	c.swap()
	defer c.swap()
	vm.strict(vm.Library(members, names...))
	return c
}

func (c *Confinement) swap() { c.globals, c.vm.globals = c.vm.globals, c.globals }

// Run is the VM's, among the confined globals. The closures that it leaves see all globals later.
func (c *Confinement) Run(f *Function) (Value, *Failure) {
	c.swap()
	defer c.swap()
	return c.vm.Run(f, false)
}
