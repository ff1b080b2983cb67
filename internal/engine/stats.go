package engine

import (
	"maps"
	"math/rand/v2"
	"strings"
	"time"
)

// Calls are counted exactly. Reading the clock twice would add a tenth to the cost of a GET, so commands
// that are Fast or Brief are only sampled: a timed call stands for those that follow it, up to the next.
const (
	exactCalls = 256                   // of each command are timed before its sampling starts
	sampleGap  = 128                   // at most this many calls lie between two samples, and half as many on average
	typical    = 20 * time.Microsecond // a slower call stands only for itself, and the next is timed too
	bigCall    = 16 << 10              // a call with a larger request or reply is always timed
	// If calls shorter than this count as slow, all are timed: any call could be one.
	timeAllBelow = time.Millisecond

	// maxErrorCodes bounds the codes that are counted apart, since scripts can make them up. Others count as ERR.
	maxErrorCodes = 128
	maxErrorCode  = 32
)

// callStats measure the calls of one command.
type callStats struct {
	untimed, credit int64         // calls since the last sample, and how many there may be
	sample          time.Duration // which they are taken to have lasted

	calls, failed, rejected int64 // calls leaves out the untimed ones; so do the next two
	spent                   time.Duration
	latency                 *Histogram
}

func (m *callStats) add(d time.Duration, calls int64) {
	if m.latency == nil {
		m.latency = new(Histogram)
	}
	m.calls, m.spent = m.calls+calls, m.spent+d*time.Duration(calls)
	m.latency.add(d, calls)
}

func (m *callStats) settle() {
	m.add(m.sample, m.untimed)
	m.untimed, m.credit = 0, 0
}

// An Observer is told of the commands that run. The arguments are valid only during a call.
type Observer struct {
	// Slow, if set, gets each command that has taken at least SlowerThan.
	Slow       func(s *Session, args [][]byte, flags Flags, took time.Duration)
	SlowerThan time.Duration
	// Each, if set, gets every command: EXEC after its transaction, and any other before it runs.
	Each func(s *Session, args [][]byte, flags Flags, scripted bool)
}

// Observe replaces the observer.
func (e *Engine) Observe(o Observer) {
	e.observer = o
	for _, c := range e.commands.flat {
		c.stats.credit = 0
	}
}

// timing is what the engine keeps to time calls.
type timing struct {
	outer *Command      // the timed command within which others now run, or nil
	last  time.Duration // when the last timed call ended, since born
	born  time.Time
	long  bool // the calls since the last SetTime have taken longer than deadlines are exact
}

// TimeIsStale reports whether commands have taken so long that the next should not run before SetTime.
func (e *Engine) TimeIsStale() bool { return e.timing.long }

// runTimed calls the handler of a request for which e.call has been set up.
func (e *Engine) runTimed(r *Request) error {
	command, s, t, m := r.command, r.Session, &e.timing, &r.command.stats
	if e.quiet || s.blocked != nil { // it is being loaded, or has been counted before it blocked
		e.Stats.Commands--
		return command.Run(&e.call)
	}
	each, outer := e.observer.Each, t.outer
	if each != nil && !isExec(command) {
		each(s, r.Args, command.Flags, s.scripting)
	}
	t.outer = command
	start := time.Since(t.born)
	err := command.Run(&e.call)
	t.last = time.Since(t.born)
	t.outer = outer
	if each != nil && isExec(command) {
		each(s, r.Args, command.Flags, false)
	}

	took := t.last - start
	m.settle()
	e.measured(r, took)
	timesAll := e.observer.Each != nil || e.observer.Slow != nil && e.observer.SlowerThan < timeAllBelow
	if command.Flags&(Fast|Brief) != 0 && command.Flags&Blocking == 0 && m.calls >= exactCalls && took < typical && !timesAll {
		m.sample, m.credit = took, rand.Int64N(sampleGap)
	}
	return err
}

// timeAfterwards measures an untimed call from the last reading of the clock, which is that for its batch
// or for a timed call. That adds at most a batch of brief calls.
func (e *Engine) timeAfterwards(r *Request) {
	if t := &e.timing; t.outer == nil { // otherwise the time is known as part of a transaction's or a script's
		start := max(t.last, e.now.Sub(t.born))
		t.last = time.Since(t.born)
		r.command.stats.untimed--
		e.measured(r, max(t.last-start, 0))
	}
}

func (e *Engine) measured(r *Request, took time.Duration) {
	r.command.stats.add(took, 1)
	e.timing.long = e.timing.last-e.now.Sub(e.timing.born) >= time.Millisecond
	if o := &e.observer; o.Slow != nil && took >= o.SlowerThan {
		o.Slow(r.Session, r.Args, r.command.Flags, took)
	}
}

func (e *Engine) countError(text string) {
	code, _, _ := strings.Cut(text, " ")
	plain := code != "" && len(code) <= maxErrorCode && strings.Trim(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
	if _, known := e.errors[code]; !known && (!plain || len(e.errors) >= maxErrorCodes) {
		code = "ERR"
	}
	e.Stats.Errors++
	e.errors[strings.Clone(code)]++
}

// CommandStats describe the calls of one command. None of the numbers falls, but by ResetStats.
type CommandStats struct {
	Name     string // such as "get" or "client|list"
	Calls    int64
	Failed   int64 // of Calls
	Rejected int64 // requests that did not run
	// Spent and Latency cover all Calls. For brief commands they are estimates.
	Spent   time.Duration
	Latency Histogram
}

// CommandStats returns a copy of the figures of each command that has been asked for.
func (e *Engine) CommandStats() (all []CommandStats) {
	for _, c := range e.commands.flat {
		if m := &c.stats; m.calls+m.rejected > 0 {
			m.settle()
			all = append(all, CommandStats{c.FullName(), m.calls, m.failed, m.rejected, m.spent, *m.latency})
		}
	}
	return all
}

// ErrorStats returns how many error replies there have been, by their first word.
func (e *Engine) ErrorStats() map[string]int64 { return maps.Clone(e.errors) }

// ResetStats sets Stats, CommandStats and ErrorStats to zero.
func (e *Engine) ResetStats() {
	e.Stats = Stats{}
	clear(e.errors)
	for _, c := range e.commands.flat {
		c.stats = callStats{}
	}
}
