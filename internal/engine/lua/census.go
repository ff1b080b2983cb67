package lua

import (
	"strings"
	"unsafe"
)

const (
	// A string below this size is counted for each reference, which costs less than remembering it.
	sharedString = 32
	// While there are weak tables, a census is due when memory has doubled, and grown by at least this.
	weakGrowth = 16 << 20
)

// A census finds the objects that scripts can still reach, and adds up their sizes. It frees nothing, so it may
// be taken at any allocation: an object that only a function of Go holds is missed, and comes to no harm. Such
// a function keeps on the stack whatever may grow large.
type census struct {
	vm      *VM
	mark    uint32
	bytes   int
	waiting []Value // marked, but not looked into
	strings map[unsafe.Pointer]struct{}
	loose   []*Table // those that refer to objects without keeping them alive
	weak    bool
}

// collect corrects the count of memory, and stops the script unless an allocation leaves an eighth of the limit
// free. With less, the next census would be due too soon.
func (vm *VM) collect(wanted int) {
	m := &vm.memory
	m.census++
	c := census{vm: vm, mark: m.census, strings: map[unsafe.Pointer]struct{}{}}
	for _, root := range []Value{vm.globals.Value(), vm.main.value(), vm.thread.value(), vm.thrown} {
		c.reach(root)
	}
	if vm.Kept != nil {
		for _, v := range vm.Kept() {
			c.reach(v)
		}
	}
	for len(c.waiting) > 0 {
		last := len(c.waiting) - 1
		v := c.waiting[last]
		c.waiting = c.waiting[:last]
		c.enter(v)
	}
	for _, t := range c.loose {
		c.sweep(t)
	}
	m.counted = c.bytes
	m.lasting = min(m.lasting, m.counted)
	m.due = m.limit
	if wanted > 0 && m.counted+wanted > m.limit-m.limit/8 {
		vm.halt(ErrMemory)
	}
	m.counted += wanted
	if c.weak {
		m.expectWeak()
	}
}

func (m *account) expectWeak() { m.due = min(m.due, m.counted+max(m.counted, weakGrowth)) }

// markOf returns the mark of an object, or nil for any other value.
func markOf(v Value) *uint32 {
	switch v.n {
	case tableTag:
		return &v.Table().mark
	case functionTag:
		return &v.Function().mark
	case threadTag:
		return &v.thread().mark
	}
	return nil
}

// first marks something, and reports whether it was not marked yet.
func (c *census) first(mark *uint32) bool {
	fresh := *mark != c.mark
	*mark = c.mark
	return fresh
}

func (c *census) reach(v Value) {
	if mark := markOf(v); mark != nil && c.first(mark) {
		c.waiting = append(c.waiting, v)
	}
	if !v.IsString() {
		return
	}
	size := len(v.Text())
	if size >= sharedString {
		if _, seen := c.strings[v.p]; seen {
			return
		}
		c.strings[v.p] = struct{}{}
	}
	c.bytes += size
}

// reachUnless is reach, but for an object to which the reference is weak.
func (c *census) reachUnless(weak bool, v Value) (skipped bool) {
	c.vm.Spend(1)
	if weak && markOf(v) != nil {
		return true
	}
	c.reach(v)
	return false
}

func (c *census) enter(v Value) {
	c.vm.Spend(1)
	switch v.n {
	case tableTag:
		c.enterTable(v.Table())
	case functionTag:
		c.enterFunction(v.Function())
	default:
		c.enterThread(v.thread())
	}
}

func (c *census) enterTable(t *Table) {
	c.bytes += tableSize + len(t.items)*valueSize + len(t.nodes)*nodeSize
	var weakKeys, weakValues, loose bool
	if t.meta != nil {
		c.reach(t.meta.Value())
		if mode := t.meta.Field(eventMode); mode.IsString() {
			c.vm.weigh(mode)
			weakKeys = strings.Contains(mode.Text(), "k")
			weakValues = strings.Contains(mode.Text(), "v")
			c.weak = true
		}
	}
	for _, v := range t.items {
		loose = c.reachUnless(weakValues, v) || loose
	}
	for i := range t.nodes {
		n := &t.nodes[i]
		loose = c.reachUnless(weakKeys || n.value.IsNil(), n.key) || loose
		loose = c.reachUnless(weakValues, n.value) || loose
	}
	if loose {
		c.loose = append(c.loose, t)
	}
}

func (c *census) enterFunction(f *Function) {
	c.bytes += functionSize + len(f.upvalues)*pointerSize
	if f.proto != nil && c.first(&f.proto.chunk.mark) {
		c.bytes += f.proto.chunk.size
	}
	for _, u := range f.upvalues {
		if !c.first(&u.mark) {
			continue
		}
		c.bytes += upvalueSize
		c.reach(*u.value)
		if u.thread != nil {
			c.reach(u.thread.value())
		}
	}
}

func (c *census) enterThread(th *thread) {
	c.bytes += threadSize + len(th.stack)*valueSize + cap(th.frames)*frameSize
	used := th.end()
	clear(th.stack[used:max(used, th.room)])
	for _, v := range th.stack[:used] {
		c.reachUnless(false, v)
	}
}

// sweep removes the fields whose key or value is an object that was not reached.
func (c *census) sweep(t *Table) {
	lost := func(v Value) bool {
		mark := markOf(v)
		return mark != nil && *mark != c.mark
	}
	for i, v := range t.items {
		if lost(v) {
			t.items[i] = Nil
		}
	}
	for i := range t.nodes {
		switch n := &t.nodes[i]; {
		case lost(n.key):
			n.key, n.value = Value{p: unsafe.Pointer(&deadMark)}, Nil
		case lost(n.value):
			n.value = Nil
		}
	}
}
