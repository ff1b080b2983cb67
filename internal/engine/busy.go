package engine

import (
	"log/slog"
	"time"
)

// A ScriptHost is what scripts need of the host. The zero value lets them run for ever, and in silence.
type ScriptHost struct {
	// Busy is called again and again by a script that has run for BusyAfter, unless that is zero. The
	// script's unit of the log is open, so of the engine it may use only ExecuteBusy, Abandon and NewSession.
	Busy      func()
	BusyAfter time.Duration
	// Log gets the messages of redis.log.
	Log func(level slog.Level, message string)
}

type scriptWatch struct {
	since time.Time // the first Interrupt; a short script has none
	busy  bool      // the host is being called
	stop  error
}

// Interrupt must be called often by a long script. It returns the error with which that must end, if any.
func (sc *Script) Interrupt() error {
	e, w := sc.outer.engine, &sc.watch
	if w.since.IsZero() {
		w.since = time.Now()
	} else if host := &e.Scripts; host.BusyAfter > 0 && time.Since(w.since) >= host.BusyAfter {
		outer := e.timing.outer
		w.busy, e.timing.outer = true, nil
		host.Busy()
		w.busy, e.timing.outer = false, outer
	}
	return w.stop
}

// LogScript passes on a message of a script, or of a library that is being loaded.
func (e *Engine) LogScript(level slog.Level, message string) {
	if e.Scripts.Log != nil {
		e.Scripts.Log(level, message)
	}
}

// InUnit reports whether the open unit of the log has given the session output, which must not leave yet.
func (s *Session) InUnit() bool { return s.woken || s.scripting }

// ExecuteBusy is Prepare and Execute for a session that is not InUnit, while a script is busy. Only
// commands that are AllowBusy or open a connection run, and requests that the host has allowed.
func (e *Engine) ExecuteBusy(r *Request, allowed bool) {
	s := r.Session
	e.resolve(r)
	d, err := e.validate(r)
	switch {
	case err != nil:
		e.refuse(r, err)
	case r.command.Flags&(AllowBusy|NoAuth) == 0 && !allowed:
		e.refuse(r, e.busyError())
	case s.tx.open && r.command.Flags&Immediate == 0:
		e.enqueue(r, d)
	default:
		e.answer(r)
	}
	s.last = r.command
}

func (e *Engine) busyError() error {
	return Error("BUSY Valkey is busy running a script. You can only call " + e.script.killCommand() + " or SHUTDOWN NOSAVE.")
}

func (sc *Script) killCommand() string {
	if sc.Function {
		return "FUNCTION KILL"
	}
	return "SCRIPT KILL"
}

// Kill ends the busy script or function, unless it has written.
func (c *Call) Kill(function bool) error {
	switch sc := &c.engine.script; {
	case !sc.watch.busy:
		return Error("NOTBUSY No scripts in execution right now.")
	case sc.wrote:
		return Error("UNKILLABLE Sorry the script already executed write commands against the dataset. " +
			"You can either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.")
	case sc.Function != function:
		return c.engine.busyError()
	default:
		sc.watch.stop = Error("ERR Script killed by user with " + sc.killCommand() + "...")
		return nil
	}
}

// BusyFunction returns the request of the busy function, or nil, and for how long it has run. While
// a script of EVAL is busy it returns the error that says so.
func (c *Call) BusyFunction() (args [][]byte, age time.Duration, err error) {
	switch sc := &c.engine.script; {
	case !sc.watch.busy:
		return nil, 0, nil
	case !sc.Function:
		return nil, 0, c.engine.busyError()
	default:
		return sc.outer.Args, time.Since(sc.watch.since), nil
	}
}

// Abandon ends the busy script, takes its unit out of the log, and stops logging. The data keeps
// the half-done changes, so the host must neither show nor save it again.
func (e *Engine) Abandon() {
	e.script.watch.stop = Error("ERR the node is shutting down")
	e.script.messages = nil
	if l := &e.Log; l.unitRecords > 0 {
		l.out.Buf, l.unitRecords = l.out.Buf[:l.unitStart], 0
	}
	e.Log.On = false
}
