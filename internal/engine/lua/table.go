package lua

import "strings"

func (vm *VM) openTable() {
	vm.Library(vm.Funcs(map[string]Builtin{
		"concat": tableConcat, "insert": tableInsert, "remove": tableRemove, "sort": tableSort, "maxn": tableMaxN,
		"foreach": tableForEach, "foreachi": tableForEachItem,
		"getn": func(c Call) int { return c.Return(Int(Len(c.Table(1)))) },
		"setn": func(c Call) int { c.Fail("'setn' is obsolete"); return 0 },
	}), "table")
}

func tableConcat(c Call) int {
	t, separator := c.Table(1), ""
	if c.Arg(2) != Nil {
		separator = c.String(2)
	}
	var joined strings.Builder
	for i, last := c.IntOr(3, 1), c.IntOr(4, Len(t)); i <= last; i++ {
		text, ok := ToString(Item(t, i))
		if !ok {
			c.Fail("invalid value (%s) at index %d in table for 'concat'", TypeName(Item(t, i)), i)
		}
		c.Extend(joined.Len(), len(text)+len(separator))
		joined.WriteString(text)
		if i < last {
			joined.WriteString(separator)
		}
	}
	return c.Return(String(joined.String()))
}

func tableInsert(c Call) int {
	t := c.writable(1)
	end := Len(t) + 1
	at := end
	switch c.Count() {
	case 2:
	case 3:
		at = c.Int(2)
	default:
		c.Fail("wrong number of arguments to 'insert'")
	}
	for i := end; i > at; i-- {
		c.Spend(1)
		SetItem(t, i, Item(t, i-1))
	}
	SetItem(t, at, c.Arg(c.Count()))
	return 0
}

func tableRemove(c Call) int {
	t := c.writable(1)
	last := Len(t)
	at := c.IntOr(2, last)
	if at < 1 || at > last {
		return 0
	}
	if last < arrayLimit-1 {
		c.Spend((last - at) / 64)
		return c.Return(t.Remove(at))
	}
	removed := Item(t, at)
	for ; at < last; at++ {
		c.Spend(1)
		SetItem(t, at, Item(t, at+1))
	}
	SetItem(t, last, Nil)
	return c.Return(removed)
}

func tableMaxN(c Call) int {
	var highest Number
	for k := range Fields(c.Table(1)) {
		c.Spend(1)
		if n, ok := k.(Number); ok {
			highest = max(highest, n)
		}
	}
	return c.Return(highest)
}

func tableForEach(c Call) int {
	t, f := c.Table(1), c.function(2)
	for k, v := range Fields(t) {
		if result := c.invoke(f, k, v); result != Nil {
			return c.Return(result)
		}
	}
	return 0
}

func tableForEachItem(c Call) int {
	t, f := c.Table(1), c.function(2)
	for i := range Len(t) {
		if result := c.invoke(f, Int(i+1), Item(t, i+1)); result != Nil {
			return c.Return(result)
		}
	}
	return 0
}

// A sorter is quicksort on the median of three. Equal items end up in the order that Lua gives them.
type sorter struct {
	Call
	t     *Table
	order Value // the script's function, or Nil
}

func tableSort(c Call) int {
	s := sorter{c, c.writable(1), Nil}
	if c.Arg(2) != Nil {
		s.order = c.function(2)
	}
	s.sort(1, Len(s.t))
	return 0
}

func (s *sorter) less(a, b Value) bool {
	if s.order != Nil {
		return Truthy(s.invoke(s.order, a, b))
	}
	s.Spend(1)
	return s.th.LessThan(a, b)
}

func (s *sorter) swap(i, j int) {
	a, b := Item(s.t, i), Item(s.t, j)
	SetItem(s.t, i, b)
	SetItem(s.t, j, a)
}

// arrange swaps two items if they are out of order, and reports whether they were.
func (s *sorter) arrange(i, j int) bool {
	wrong := s.less(Item(s.t, j), Item(s.t, i))
	if wrong {
		s.swap(i, j)
	}
	return wrong
}

func (s *sorter) sort(low, high int) {
	for low < high {
		middle := (low + high) / 2
		s.arrange(low, high)
		if high-low > 1 && !s.arrange(low, middle) {
			s.arrange(middle, high)
		}
		if high-low < 3 {
			return
		}
		if at := s.partition(low, middle, high); at-low < high-at { // recursion into the smaller part stays shallow
			s.sort(low, at-1)
			low = at + 1
		} else {
			s.sort(at+1, high)
			high = at - 1
		}
	}
}

// partition returns where the middle item belongs, with none larger before it and none smaller after.
func (s *sorter) partition(low, middle, high int) int {
	pivot := Item(s.t, middle)
	s.swap(middle, high-1)
	for up, down := low, high-1; ; s.swap(up, down) {
		for up++; s.less(Item(s.t, up), pivot); up++ {
			s.within(up <= high)
		}
		for down--; s.less(pivot, Item(s.t, down)); down-- {
			s.within(down >= low)
		}
		if down < up {
			s.swap(high-1, up)
			return up
		}
	}
}

func (s *sorter) within(ok bool) {
	if !ok {
		s.Fail("invalid order function for sorting")
	}
}
