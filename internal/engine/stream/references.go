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

// sparedPerStep bounds the entries that a trim InSteps passes over.
const sparedPerStep = 1000

// A trimPass is where a trim InSteps goes on, and how many entries it has left behind.
type trimPass struct {
	next   ID
	spared int
}

// PlanTrim returns the entries that a trim would remove, and how many of those are the stream's first. The caller must
// remove them. With onlyAcked it passes over the entries that a group has yet to read or to acknowledge.
func (s Stream) PlanTrim(t Trim, onlyAcked bool) (ids []ID, leading int) {
	if read := s.DeliveredToAll(); onlyAcked && read.Less(t.Through) {
		t.Through = read
	}
	var pass, unfinished trimPass
	inSteps := t.InSteps && onlyAcked
	if inSteps {
		pass = s.trimming
		t.Keep = max(t.Keep, t.Keep+pass.spared) // those may have been acknowledged since, and no new entry goes in their place
	}
	spared := pass.spared
	for from, more := pass.next, true; more && s.Len-len(ids) > t.Keep; {
		next := s.blocks.ceiling(s.heap, from)
		if next == nil {
			break
		}
		b := blockAt(s.heap, next.value)
		if whole := s.Len-len(ids)-int(b.live) >= t.Keep && !t.Through.Less(b.last); t.WholeBlocks && !whole {
			break
		}
		if inSteps && spared-pass.spared >= sparedPerStep || t.Most > 0 && len(ids)+int(b.live) > t.Most {
			if inSteps && spared > 0 && from != pass.next {
				unfinished = trimPass{from, spared}
			}
			break
		}
		for c := s.Range(b.base, b.last); s.Len-len(ids) > t.Keep && c.Next() && !t.Through.Less(c.ID); {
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
		more = more && b.last.Less(t.Through)
	}
	if inSteps && unfinished != s.trimming {
		s.edit()
		s.trimming = unfinished
	}
	return ids, leading
}
