package acl

import (
	"slices"
	"time"
)

// A denial is added to an entry that is among the latest few, says the same, and is this recent.
const (
	mergeDepth  = 10
	mergeWithin = time.Minute
)

// A Denial is a refused request or login.
type Denial struct {
	Reason           Reason
	Context          Context
	Object, Username string
}

// An Entry is a denial that has happened once or more.
type Entry struct {
	Denial
	ID, Count        int64
	Created, Updated time.Time
	Client           string // its line of CLIENT LIST, the last time
}

// A Log keeps the latest denials.
type Log struct {
	Entries []Entry // oldest first
	Denied  [Reasons]int64

	nextID int64
}

// Add notes a denial, and keeps up to limit entries.
func (l *Log) Add(d Denial, client string, now time.Time, limit int) {
	l.Denied[d.Reason]++
	d.Username = d.Username[:min(len(d.Username), maxObject)]
	entry, from := Entry{Denial: d, ID: l.nextID, Created: now}, max(len(l.Entries)-mergeDepth, 0)
	if i := slices.IndexFunc(l.Entries[from:], func(e Entry) bool { return e.Denial == d && now.Sub(e.Updated) <= mergeWithin }); i >= 0 {
		entry = l.Entries[from+i]
		l.Entries = slices.Delete(l.Entries, from+i, from+i+1)
	} else {
		l.nextID++
	}
	entry.Count++
	entry.Updated = now
	entry.Client = client
	l.Entries = append(l.Entries, entry)
	l.Entries = l.Entries[max(len(l.Entries)-limit, 0):]
}
