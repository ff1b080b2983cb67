// Package commands holds the commands on data, a family to a few files. Handlers parse, look up, check,
// change and reply, in that order, and know nothing of sockets, slots or protocol versions.
package commands

import (
	"log/slog"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/script"
)

// New returns an engine with all families. Each family adds the kinds of its values and returns its commands.
func New(options engine.Options) (e *engine.Engine, err error) {
	var kinds keyspace.Kinds
	log := func(level slog.Level, message string) { e.LogScript(level, message) }
	cache, libraries := script.NewCache(log), script.NewLibraries(log)
	e, err = engine.New(options, &kinds,
		keyCommands(),
		expireCommands(),
		dbCommands(),
		[]engine.Command{commandCommand()},
		stringFamily(&kinds),
		bitmapCommands(),
		hashFamily(&kinds),
		setFamily(&kinds),
		listFamily(&kinds),
		zsetFamily(&kinds),
		streamFamily(&kinds),
		filterFamily(&kinds),
		sortFamily(),
		hllCommands(),
		geoCommands(),
		scriptCommands(cache),
		functionCommands(libraries),
	)
	if err == nil {
		e.Hold(libraries)
	}
	return e, err
}

func doc(syntax, summary, complexity string) engine.Doc {
	return engine.Doc{Syntax: syntax, Summary: summary, Complexity: complexity}
}

var deleted = engine.Event{Name: "del", Class: engine.GenericEvents}
