package lua

func (vm *VM) openTable() {
	vm.Library(Funcs(map[string]Builtin{
		"concat": tableConcat, "insert": tableInsert, "remove": tableRemove, "sort": tableSort, "maxn": tableMaxN,
		"foreach": tableForEach, "foreachi": tableForEachItem,
		"getn": func(c Call) int { return c.Return(Int(c.Table(1).Len())) },
		"setn": func(c Call) int { c.Fail("'setn' is obsolete"); return 0 },
	}), "table")
}

func tableConcat(c Call) int {
	t, separator := c.Table(1), ""
	if !c.Arg(2).IsNil() {
		separator = c.String(2)
	}
	joined := c.Buffer()
	for i, last := c.IntOr(3, 1), c.IntOr(4, t.Len()); i <= last; i++ {
		switch v := t.Item(i); {
		case v.IsNumber():
			c.Extend(len(joined), len(separator))
			joined = AppendNumber(joined, v.Float(), usualDigits)
		case v.IsString():
			c.Extend(len(joined), len(v.Text())+len(separator))
			joined = append(joined, v.Text()...)
		default:
			c.Fail("invalid value (%s) at index %d in table for 'concat'", v.Kind(), i)
		}
		if i < last {
			joined = append(joined, separator...)
		}
	}
	return c.Return(c.Finish(joined))
}

func tableInsert(c Call) int {
	t := c.writable(1)
	end := t.Len() + 1
	at := end
	switch c.Count() {
	case 2:
	case 3:
		at = c.Int(2)
	default:
		c.Fail("wrong number of arguments to 'insert'")
	}
	for i := end; i > at; i-- {
		if at >= 1 && i <= len(t.items) {
			c.Spend((i - at) / placesPerStep)
			copy(t.items[at:i], t.items[at-1:])
			break
		}
		c.Spend(1)
		c.SetItem(t, i, t.Item(i-1))
	}
	c.SetItem(t, at, c.Arg(c.Count()))
	return 0
}

func tableRemove(c Call) int {
	t := c.writable(1)
	last := t.Len()
	at := c.IntOr(2, last)
	if at < 1 || at > last {
		return 0
	}
	removed := t.Item(at)
	if last <= len(t.items) {
		c.Spend((last - at) / placesPerStep)
		at += copy(t.items[at-1:], t.items[at:last])
	}
	for ; at < last; at++ {
		c.Spend(1)
		c.SetItem(t, at, t.Item(at+1))
	}
	c.SetItem(t, last, Nil)
	return c.Return(removed)
}

func tableMaxN(c Call) int {
	t, highest := c.Table(1), 0.0
	c.Spend(t.Places() / placesPerStep)
	for k := range t.Fields() {
		if k.IsNumber() {
			highest = max(highest, k.Float())
		}
	}
	return c.Return(Number(highest))
}

func tableForEach(c Call) int {
	t, f := c.Table(1), c.function(2)
	for k, v := c.following(t, Nil); !k.IsNil(); k, v = c.following(t, k) {
		if result := c.invoke(f, k, v); !result.IsNil() {
			return c.Return(result)
		}
	}
	return 0
}

func tableForEachItem(c Call) int {
	t, f := c.Table(1), c.function(2)
	for i := range t.Len() {
		if result := c.invoke(f, Int(i+1), t.Item(i+1)); !result.IsNil() {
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
	if !c.Arg(2).IsNil() {
		s.order = c.function(2)
	}
	s.sort(1, s.t.Len())
	return 0
}

func (s *sorter) less(a, b Value) bool {
	if !s.order.IsNil() {
		return s.invoke(s.order, a, b).Truthy()
	}
	s.Spend(1)
	return s.VM.less(a, b, false)
}

func (s *sorter) swap(i, j int) {
	a, b := s.t.Item(i), s.t.Item(j)
	s.SetItem(s.t, i, b)
	s.SetItem(s.t, j, a)
}

// arrange swaps two items if they are out of order, and reports whether they were.
func (s *sorter) arrange(i, j int) bool {
	wrong := s.less(s.t.Item(j), s.t.Item(i))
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
	pivot := s.t.Item(middle)
	s.swap(middle, high-1)
	for up, down := low, high-1; ; s.swap(up, down) {
		for up++; s.less(s.t.Item(up), pivot); up++ {
			s.within(up <= high)
		}
		for down--; s.less(pivot, s.t.Item(down)); down-- {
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
