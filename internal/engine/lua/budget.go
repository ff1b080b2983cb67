package lua

import (
	"errors"
	"runtime"
	"runtime/metrics"
	"time"
)

// A step is about one round of a loop or one call. A script that takes fewer than stepsPerCheck
// never causes a look at the clock.
const (
	stepsPerCheck = 512
	bytesPerStep  = 256
	weighEvery    = 20 * time.Millisecond
	// maxGrowth is the memory that one run may take. Past it the script is stopped with ErrMemory.
	maxGrowth = 2 << 30
)

// ErrMemory stops a script that holds too much.
var ErrMemory = errors.New("ERR not enough memory: a script may use 2 GiB")

// A budget counts the steps and the memory of one run.
type budget struct {
	steps        int
	nextWeighing time.Time
	baseline     uint64 // Go's memory at the first weighing
}

// Spend counts work, and raises an error if the script must stop.
func (c Call) Spend(steps int) {
	c.VM.budget.steps += steps
	if c.VM.budget.steps >= stepsPerCheck {
		c.check()
	}
}

// Reserve counts the work of making a string, and raises an error if it would be too long.
func (c Call) Reserve(size int) { c.Extend(0, size) }

// Extend is Reserve for a piece that is added to a string.
func (c Call) Extend(size, more int) {
	if more > MaxString-size {
		c.Fail("resulting string too large")
	}
	c.Spend(1 + more/bytesPerStep)
}

func (c Call) check() {
	vm := c.VM
	if vm.stop == nil {
		vm.budget.steps, vm.outside = 0, true
		vm.stop = vm.Interrupt()
		if vm.stop == nil && vm.budget.overweight() {
			vm.stop = ErrMemory
		}
		vm.outside = false
	}
	c.passStop()
}

// passStop goes on ending a script that has been stopped.
func (c Call) passStop() {
	if c.VM.stop != nil {
		c.Raise(Nil)
	}
}

func (m *budget) overweight() bool {
	now := time.Now()
	if now.Before(m.nextWeighing) {
		return false
	}
	first := m.nextWeighing.IsZero()
	m.nextWeighing = now.Add(weighEvery)
	if first {
		return false
	}
	if m.baseline == 0 {
		m.baseline = memoryInUse()
	}
	if memoryInUse() < m.baseline+maxGrowth {
		return false
	}
	runtime.GC()
	return memoryInUse() > m.baseline+maxGrowth*3/4 // or the next collection would be due at once
}

func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() + samples[1].Value.Uint64()
}
