package sim

// An eventQueue is a binary heap of what is to happen. It is not container/heap, whose interface would
// double the cost of a seed.
type eventQueue struct {
	events []event
	pushed uint64
}

type event struct {
	at      instant
	order   uint64   // of pushing, which breaks ties
	process *process // that does it, or nil
	do      func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (q *eventQueue) push(at instant, p *process, do func()) {
	q.pushed++
	e := event{at, q.pushed, p, do}
	i := len(q.events)
	q.events = append(q.events, e)
	for ; i > 0 && e.before(&q.events[(i-1)/2]); i = (i - 1) / 2 {
		q.events[i] = q.events[(i-1)/2]
	}
	q.events[i] = e
}

func (q *eventQueue) pop() event {
	size := len(q.events) - 1
	first := q.events[0]
	last := q.events[size]
	i := 0
	for child := 1; child < size; i, child = child, 2*child+1 {
		if child+1 < size && q.events[child+1].before(&q.events[child]) {
			child++
		}
		if !q.events[child].before(&last) {
			break
		}
		q.events[i] = q.events[child]
	}
	q.events[i] = last
	q.events = q.events[:size]
	return first
}
