package engine

import (
	"maps"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Calls are counted exactly. Reading the clock twice would add a tenth to the cost of a GET, so commands
// that are Fast or Brief are only sampled: a timed call stands for those that follow it, up to the next.
const (
	exactCalls = 256                   // of each command are timed before its sampling starts
	sampleGap  = 128                   // at most this many calls lie between two samples, and half as many on average
	typical    = 20 * time.Microsecond // a slower call is no sample, and the next is timed too
	bigCall    = 16 << 10              // a call with a larger request or reply is always timed
	// No untimed call is taken to have lasted longer, since the one that stands for it may have met a stall.
	longestUntimed = 200 * time.Microsecond
	// If calls shorter than this count as slow, all are timed: any call could be one.
	timeAllBelow = time.Millisecond
	// So many calls in a second are timed before any are sampled, so that the figures of a light load are exact.
	exactPerSecond = 2500

	// maxErrorCodes bounds the codes that are counted apart, since scripts can make them up. Others count as ERR.
	maxErrorCodes = 128
	maxErrorCode  = 32
)

// callStats measure the calls of one command.
type callStats struct {
	untimed, credit int64   // calls since the last sample, and how many there may be
	sample          *sample // which they are taken to be like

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

// A sample is a timed call that stands for the untimed ones after it.
type sample struct {
	cost  Traffic
	key   Key
	keyed bool // it has yet to be charged to that key, together with those calls
}

// settleSample accounts for the calls since a command's last sample. Its next call is timed.
func (e *Engine) settleSample(m *callStats) {
	if m.sample == nil {
		return
	}
	m.add(m.sample.cost.Time, m.untimed)
	if m.sample.keyed {
		e.charge(&m.sample.key, m.sample.cost, 1+m.untimed)
	}
	m.untimed, m.credit, m.sample.keyed = 0, 0, false
}

// chargeUntimedLike is for a call that was drawn to be the next sample, and has taken too long for that. Others like it
// have gone untimed, so in the load it stands for the calls since the last sample, which is left to stand for itself.
func (e *Engine) chargeUntimedLike(r *Request, cost Traffic) {
	m := &r.command.stats
	if m.sample.keyed {
		e.charge(&m.sample.key, m.sample.cost, 1)
		m.sample.keyed = false
	}
	if r.Session.hasClient() {
		cost.Time = min(cost.Time, longestUntimed)
		e.chargeOneKey(r, cost, m.untimed)
	}
}

func (e *Engine) settleSamples() {
	for _, m := range e.timing.sampled {
		e.settleSample(m)
	}
}

// renewTiming begins a period whose first calls are all timed.
func (e *Engine) renewTiming(period time.Duration) {
	if e.timing.exact <= 0 { // or none has been sampled
		e.settleSamples()
	}
	e.timing.exact = int64(exactPerSecond * min(period, time.Second) / time.Second)
}

// An Observer is told of the commands that run. The arguments are valid only during a call.
type Observer struct {
	// Slow, if set, gets each command that has taken at least SlowerThan.
	Slow       func(s *Session, args [][]byte, flags Flags, took time.Duration)
	SlowerThan time.Duration
	// Each, if set, gets every command: EXEC after its transaction, and any other before it runs.
	Each func(s *Session, args [][]byte, flags Flags, scripted bool)

	// The next two get only clients' commands, and in place of EXEC those of its transaction.

	// Large, if set, gets each whose request or reply has at least LargerThan bytes.
	Large      func(s *Session, args [][]byte, cost Traffic)
	LargerThan int64
	// Cost, if set, gets every one, with its keys.
	Cost func(keys []Key, cost Traffic)
}

// Observe replaces the observer.
func (e *Engine) Observe(o Observer) {
	e.observer = o
	e.timing.all = o.Each != nil || o.Cost != nil || o.Slow != nil && o.SlowerThan < timeAllBelow || o.Large != nil && o.LargerThan <= bigCall
	e.settleSamples()
}

// timing is what the engine keeps to time calls.
type timing struct {
	outer *Command      // the timed command within which others now run, or nil
	last  time.Duration // when the last timed call ended, since born
	born  time.Time
	long  bool // the calls since the last SetTime have taken longer than deadlines are exact

	all     bool         // the observer needs every call to be timed
	exact   int64        // calls that are left in this period before sampling starts
	sampled []*callStats // of the commands that have ever been sampled
}

// TimeIsStale reports whether commands have taken so long that the next should not run before SetTime.
func (e *Engine) TimeIsStale() bool { return e.timing.long }

// runTimed calls the handler of a request for which e.call has been set up.
func (e *Engine) runTimed(r *Request) error {
	command, s, t, m := r.command, r.Session, &e.timing, &r.command.stats
	if e.quiet { // it is being loaded
		e.Stats.Commands--
		return command.Run(&e.call)
	}
	each, outer, mark, woken := e.observer.Each, t.outer, e.call.start, s.blocked != nil
	if each != nil && !isExec(command) && !woken {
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

	cost := Traffic{Time: t.last - start, Out: replySize(s, min(mark, e.call.start), err)}
	if woken { // The call and its request were counted before it blocked.
		e.Stats.Commands--
		e.account(r, cost, false)
		return err
	}
	cost.Commands, cost.In = 1, requestSize(r)
	t.exact--
	e.measured(r, cost.Time)
	due := m.untimed >= m.credit // Otherwise it was timed for its size, and the last sample goes on standing for the others.
	if due && m.sample != nil {
		if m.untimed > 0 && cost.Time >= typical && !cost.isLarge() {
			e.chargeUntimedLike(r, cost)
		}
		e.settleSample(m)
	}
	brief := command.Flags&(Fast|Brief) != 0 && command.Flags&Blocking == 0 && cost.Time < typical && !cost.isLarge()
	sampled := due && brief && m.calls >= exactCalls && t.exact <= 0 && !t.all
	if sampled {
		e.takeSample(r, cost)
	}
	e.account(r, cost, sampled)
	return err
}

func replySize(s *Session, start resp.Mark, err error) int64 {
	if err != nil {
		return int64(len("-\r\n") + len(err.Error()))
	}
	return int64(max(s.Reply.Mark()-start, 0)) // a host's command may have taken output away
}

func (e *Engine) takeSample(r *Request, cost Traffic) {
	m := &r.command.stats
	if m.sample == nil {
		m.sample = new(sample)
		e.timing.sampled = append(e.timing.sampled, m)
	}
	m.sample.cost, m.credit = cost, rand.Int64N(sampleGap)
	if !r.Session.hasClient() {
		return
	}
	if keys := e.keysOf(r, false); len(keys) > 0 {
		m.sample.key.keep(&keys[0])
		m.sample.keyed = true
		keys[0].Name = nil
	}
}

// timeAfterwards measures an untimed call from the last reading of the clock, which is that for its batch
// or for a timed call. That adds at most a batch of brief calls. Within a transaction or script, whose
// time would be added instead, the call is taken to have lasted as long as its sample.
func (e *Engine) timeAfterwards(r *Request, err error) {
	t, m := &e.timing, &r.command.stats
	cost := Traffic{Commands: 1, Time: m.sample.cost.Time, In: requestSize(r), Out: replySize(r.Session, e.call.start, err)}
	if t.outer == nil {
		start := max(t.last, e.now.Sub(t.born))
		t.last = time.Since(t.born)
		cost.Time = max(t.last-start, 0)
	}
	m.untimed--
	e.measured(r, cost.Time)
	e.account(r, cost, false)
}

func (e *Engine) measured(r *Request, took time.Duration) {
	r.command.stats.add(took, 1)
	e.timing.long = e.timing.last-e.now.Sub(e.timing.born) >= time.Millisecond
	if o := &e.observer; o.Slow != nil && took >= o.SlowerThan {
		o.Slow(r.Session, r.Args, r.command.Flags, took)
	}
}

// account sees to the load of a timed call. That of a sample is charged later.
func (e *Engine) account(r *Request, cost Traffic, sampled bool) {
	if r.Session.scripting {
		return
	}
	if o := &e.observer; !r.Session.replays && !isExec(r.command) {
		if !sampled {
			e.count(r, cost)
		}
		if o.Cost != nil {
			keys := e.keysOf(r, true)
			o.Cost(keys, cost)
			clear(keys)
		}
		if o.Large != nil && max(cost.In, cost.Out) >= o.LargerThan {
			o.Large(r.Session, r.Args, cost)
		}
	}
	e.load.hasScripted = false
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
	e.settleSamples()
	for _, c := range e.commands.flat {
		if m := &c.stats; m.calls+m.rejected > 0 {
			m.add(0, 0) // which gives it a histogram
			all = append(all, CommandStats{c.FullName(), m.calls, m.failed, m.rejected, m.spent, *m.latency})
		}
	}
	return all
}

// ErrorStats returns how many error replies there have been, by their first word.
func (e *Engine) ErrorStats() map[string]int64 { return maps.Clone(e.errors) }

// ResetStats sets Stats, CommandStats, ErrorStats and the slots' recent traffic to zero.
func (e *Engine) ResetStats() {
	e.resetSlots(slots.Full())
	e.Stats = Stats{}
	clear(e.errors)
	for _, c := range e.commands.flat {
		c.stats = callStats{sample: c.stats.sample}
	}
}
