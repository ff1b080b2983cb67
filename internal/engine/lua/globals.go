package lua

import (
	"maps"
	"slices"
	"strings"
)

const readOnly = "Attempt to modify a readonly table"

// Members are the contents of a library.
type Members map[string]Value

// Funcs makes members of builtins.
func (vm *VM) Funcs(builtins map[string]Builtin) Members {
	members := Members{}
	for name, f := range builtins {
		members[name] = vm.Func(name, f)
	}
	return members
}

// Table returns the members as a new table.
func (m Members) Table() *Table {
	t := NewTable(0)
	for _, name := range slices.Sorted(maps.Keys(m)) {
		t.RawSetString(name, m[name])
	}
	return t
}

// Library makes members a read-only table, and that a global under each of the names.
func (vm *VM) Library(members Members, names ...string) *Table {
	library := vm.freeze(members.Table())
	for _, name := range names {
		vm.define(name, library)
		for member, v := range members {
			vm.env.RawSetString(name+"."+member, v)
		}
	}
	return library
}

func (vm *VM) define(name string, v Value) {
	vm.globals.RawSetString(name, v)
	vm.env.RawSetString(name, v)
}

// freeze returns a read-only view of a table. It has to be empty, for only a missing key asks the metatable.
func (vm *VM) freeze(contents *Table) *Table {
	view := NewTable(0)
	view.Metatable = Members{"__index": contents, "__newindex": vm.Func("?", refuseChange), "__metatable": Bool(false)}.Table()
	vm.frozen[view] = contents
	return view
}

func refuseChange(c Call) int {
	c.Fail(readOnly)
	return 0
}

// Contents returns the table in which a raw read finds what a script sees in t.
func (vm *VM) Contents(t *Table) *Table {
	if t.Metatable != Nil {
		if contents := vm.frozen[t]; contents != nil {
			return contents
		}
	}
	return t
}

func missingGlobal(c Call) int {
	name, _ := ToString(c.Arg(2))
	if i := slices.Index(c.VM.params, name); i >= 0 && i < len(c.VM.args) {
		return c.Return(c.VM.args[i])
	}
	if library, member, found := strings.Cut(name, "."); found && c.Arg(1) == c.VM.env {
		name = library
		if c.VM.env.RawGetString(library) != Nil {
			name = strings.TrimSuffix(member, quietSuffix)
		}
	}
	c.Fail("Script attempted to access nonexistent global variable '%s'", name)
	return 0
}

// A Confinement is a smaller set of globals, which can stand in for a VM's own.
type Confinement struct {
	vm  *VM
	env Table
}

// Confine returns a Confinement whose only global is a library, under each of the names.
func (vm *VM) Confine(members Members, names ...string) *Confinement {
	c := &Confinement{vm: vm}
	globals := vm.globals
	c.env.Metatable, vm.globals = vm.env.Metatable, NewTable(0)
	c.swap()
	vm.openOperators()
	vm.Contents(vm.Library(members, names...)).Metatable = vm.env.Metatable
	c.swap()
	vm.globals = globals
	return c
}

func (c *Confinement) swap() { c.env, *c.vm.env = *c.vm.env, c.env }

// Run is the VM's, among the confined globals. The closures that it leaves see all globals later.
func (c *Confinement) Run(f *Function) (Value, *Failure) {
	c.swap()
	defer c.swap()
	return c.vm.Run(f)
}
