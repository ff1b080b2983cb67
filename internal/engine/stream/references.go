package stream

// Has reports whether there is an entry with an ID.
func (s Stream) Has(id ID) bool {
	c := s.Range(id, id)
	return c.Next()
}

// IsPending reports whether an ID is pending in any group.
func (s Stream) IsPending(id ID) bool {
	for g := range s.Groups() {
		if _, pending := g.Pending(id); pending {
			return true
		}
	}
	return false
}

// DeliveredToAll returns the ID up to which every group has read. Without groups that is MaxID.
func (s Stream) DeliveredToAll() ID {
	least := MaxID
	for g := range s.Groups() {
		if g.Delivered.Less(least) {
			least = g.Delivered
		}
	}
	return least
}

// PlanTrim returns the entries that a trim would remove, and how many of those are the stream's first.
// With onlyAcked it passes over the entries that a group has yet to read or to acknowledge. A trim of
// WholeBlocks gives up after mostSpared of those, since every XADD would look at them again.
func (s Stream) PlanTrim(t Trim, onlyAcked bool) (ids []ID, leading int) {
	if read := s.DeliveredToAll(); onlyAcked && read.Less(t.Through) {
		t.Through = read
	}
	const mostSpared = 1000
	spared := 0
	for from, more := (ID{}), true; more && s.Len-len(ids) > t.Keep; {
		next := s.blocks.ceiling(s.heap, from)
		if next == nil {
			break
		}
		b := blockAt(s.heap, next.value)
		whole := s.Len-len(ids)-int(b.live) >= t.Keep && !t.Through.Less(b.last)
		if t.WholeBlocks && (!whole || spared >= mostSpared) || t.Most > 0 && len(ids)+int(b.live) > t.Most {
			break
		}
		for c := s.Range(b.base, b.last); s.Len-len(ids) > t.Keep && c.Next(); {
			if t.Through.Less(c.ID) {
				return ids, leading
			}
			if onlyAcked && s.IsPending(c.ID) {
				spared++
				continue
			}
			ids = append(ids, c.ID)
			if spared == 0 {
				leading++
			}
		}
		from, more = b.last.Next()
	}
	return ids, leading
}
