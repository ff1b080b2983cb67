package engine

import (
	"fmt"
	"strings"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// An Event is what a keyspace notification tells. The zero Event tells nothing.
type Event struct {
	Name  string
	Class Class
}

// A Class is a set of the letters of notify-keyspace-events.
type Class uint16

// The classes, in the order of classLetters.
const (
	GenericEvents Class = 1 << iota
	StringEvents
	ListEvents
	SetEvents
	HashEvents
	ZSetEvents
	expiredEvents
	evictedEvents
	StreamEvents
	ModuleEvents
	MissEvents
	newEvents
	byKey
	byEvent

	classLetters = "g$lshzxetdmnKE"
	allEvents    = MissEvents - 1 // the letter A
)

// SetNotifications says which events are published, in the letters of notify-keyspace-events.
func (e *Engine) SetNotifications(letters string) {
	e.events, e.space.Created = 0, nil
	for _, letter := range letters {
		if i := strings.IndexRune(classLetters, letter); i >= 0 {
			e.events |= 1 << i
		} else if letter == 'A' {
			e.events |= allEvents
		}
	}
	if e.events&newEvents != 0 {
		e.space.Created = func(db *keyspace.DB, key []byte) { e.notify(db, key, Event{"new", newEvents}) }
	}
}

// Notify publishes the event of a command that has found nothing to change.
func (c *Call) Notify(e *keyspace.Entry, event Event) { c.engine.notify(e.DB, e.Key, event) }

func (e *Engine) notify(db *keyspace.DB, key []byte, event Event) {
	if e.events&event.Class != 0 && !e.quiet {
		e.announce(db.Index, key, event.Name)
	}
}

func (e *Engine) announce(db int, key []byte, event string) {
	if e.events&byKey != 0 {
		e.publish(channels, append(fmt.Appendf(nil, "__keyspace@%d__:", db), key...), []byte(event))
	}
	if e.events&byEvent != 0 {
		e.publish(channels, fmt.Appendf(nil, "__keyevent@%d__:%s", db, event), key)
	}
}
