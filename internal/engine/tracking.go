package engine

import (
	"slices"
	"strings"
)

// maxPrefixes bounds the prefixes of one session. More are refused.
const maxPrefixes = 4096

// TrackingOptions are those of CLIENT TRACKING.
type TrackingOptions struct {
	// Redirect, if set, returns the session that gets the invalidations, or nil once that has ended.
	Redirect   func() *Session
	RedirectID int64

	Broadcast, OptIn, OptOut, NoLoop bool
	Prefixes                         []string
}

// Tracking is the state of a session that caches what it reads. Only the engine may change it.
type Tracking struct {
	TrackingOptions
	Caching bool // CLIENT CACHING applies to the next command or transaction
	Broken  bool // an invalidation has found the Redirect gone

	id      uint64 // is never used again
	session *Session
	stale   []string // keys that it has yet to be told of
	flush   bool     // it must be told to forget all
	due     bool
}

// Tracking returns the session's state, or nil if tracking is off.
func (s *Session) Tracking() *Tracking { return s.tracking }

// Track turns tracking on, or changes its options and adds to its prefixes.
func (e *Engine) Track(s *Session, o TrackingOptions) error {
	t, x := s.tracking, &e.tracked
	if err := t.check(o); err != nil {
		return err
	}
	if x.sessions == nil {
		x.start()
	}
	if t == nil {
		x.lastID++
		t = &Tracking{id: x.lastID, session: s}
		s.tracking, x.sessions[t.id] = t, t
	}
	added := o.Prefixes
	if o.Broadcast && len(added) == 0 {
		added = []string{""}
	}
	o.Prefixes = t.Prefixes
	for _, prefix := range added {
		if !slices.Contains(o.Prefixes, prefix) {
			o.Prefixes, x.prefixes[prefix] = append(o.Prefixes, prefix), append(x.prefixes[prefix], t)
		}
	}
	slices.Sort(o.Prefixes)
	t.TrackingOptions, t.Broken = o, false
	return nil
}

// check returns why a session, whose t may be nil, cannot have these options.
func (t *Tracking) check(o TrackingOptions) error {
	const again = " before disabling tracking for this client, and then re-enabling it with a different mode."
	var existing []string
	if t != nil {
		existing = t.Prefixes
	}
	switch {
	case !o.Broadcast && len(o.Prefixes) > 0:
		return Error("ERR PREFIX option requires BCAST mode to be enabled")
	case t != nil && t.Broadcast != o.Broadcast:
		return Error("ERR You can't switch BCAST mode on/off" + again)
	case o.Broadcast && (o.OptIn || o.OptOut):
		return Error("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case o.OptIn && o.OptOut:
		return Error("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case t != nil && (o.OptIn && t.OptOut || o.OptOut && t.OptIn):
		return Error("ERR You can't switch OPTIN/OPTOUT mode" + again)
	case len(existing)+len(o.Prefixes) > maxPrefixes:
		return Errorf("ERR a client may track up to %d prefixes", maxPrefixes)
	}
	for i, prefix := range o.Prefixes {
		overlap := func(others []string, which string) error {
			at := slices.IndexFunc(others, func(p string) bool { return strings.HasPrefix(p, prefix) || strings.HasPrefix(prefix, p) })
			if at < 0 {
				return nil
			}
			return Errorf("ERR Prefix '%.128s' overlaps with %s prefix '%.128s'. Prefixes for a single client must not overlap.", prefix, which, others[at])
		}
		if err := overlap(existing, "an existing"); err != nil {
			return err
		}
		if err := overlap(o.Prefixes[i+1:], "another provided"); err != nil {
			return err
		}
	}
	return nil
}

// Untrack turns tracking off.
func (e *Engine) Untrack(s *Session) {
	t, x := s.tracking, &e.tracked
	if t == nil {
		return
	}
	s.tracking = nil
	for _, prefix := range t.Prefixes {
		x.prefixes[prefix] = slices.DeleteFunc(x.prefixes[prefix], func(o *Tracking) bool { return o == t })
		if len(x.prefixes[prefix]) == 0 {
			delete(x.prefixes, prefix)
		}
	}
	delete(x.sessions, t.id)
	if len(x.sessions) == 0 {
		x.sessions, x.readers = nil, readers{}
	}
}

// Cache answers CLIENT CACHING.
func (s *Session) Cache(yes bool) error {
	switch t := s.tracking; {
	case yes && !t.OptIn:
		return Error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !t.OptOut:
		return Error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	s.tracking.Caching = true
	return nil
}

// track follows each command of a session that has tracking on.
func (e *Engine) track(r *Request) {
	s, c := r.Session, r.command
	t := s.tracking
	wanted := !t.Broadcast && (!t.OptIn || t.Caching) && (!t.OptOut || !t.Caching)
	if wanted && c.Flags&ReadOnly != 0 && !c.Keys.Channels && c.ACL.Family() != Scripting { // a script's own commands say what it has read
		e.places = c.Keys.Places(r.Args, e.places[:0])
		for _, i := range e.places {
			e.tracked.remember(r.Args[i], t)
		}
		e.trimTracked()
	}
	if !s.tx.open && e.timing.outer == nil && (c.parent == nil || c.parent.Flags&KeepsCaching == 0) {
		t.Caching = false
	}
}

// TrackingUsage describes the table of tracked keys. An item is a key and a session that has read it.
type TrackingUsage struct{ Sessions, Keys, Items, Prefixes int }

// TrackingUsage returns what is tracked now.
func (e *Engine) TrackingUsage() TrackingUsage {
	x := &e.tracked
	return TrackingUsage{len(x.sessions), x.keys, x.items, len(x.prefixes)}
}
