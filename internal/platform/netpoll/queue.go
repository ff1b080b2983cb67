package netpoll

import "sync"

// A Queue takes functions from any goroutine, for the loop to run when it sees fit. It wakes nobody.
type Queue struct {
	mu      sync.Mutex
	waiting []func()
}

// Add adds a function.
func (q *Queue) Add(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, f)
}

// Run runs the functions that have been added, in order.
func (q *Queue) Run() {
	q.mu.Lock()
	waiting := q.waiting
	q.waiting = nil
	q.mu.Unlock()
	for _, f := range waiting {
		f()
	}
}
