// Package commands holds the commands on data, a family to a few files. Handlers parse, look up, check,
// change and reply, in that order, and know nothing of sockets, slots or protocol versions.
package commands

import (
	"github.com/slotkv/slotkv/pkg/engine/internal/core"
	"github.com/slotkv/slotkv/pkg/engine/internal/keyspace"
)

// New returns an engine with all families. Each family adds the kinds of its values and returns its commands.
func New(options core.Options) (*core.Engine, error) {
	var kinds keyspace.Kinds
	return core.New(options, &kinds,
		keyCommands(),
		expireCommands(),
		dbCommands(),
		[]core.Command{commandCommand()},
		stringFamily(&kinds),
		bitmapCommands(),
		hashFamily(&kinds),
		setFamily(&kinds),
		listFamily(&kinds),
		zsetFamily(&kinds),
		filterFamily(&kinds),
		sortFamily(),
		hllCommands(),
		geoCommands(),
	)
}

func doc(syntax, summary, complexity string) core.Doc {
	return core.Doc{Syntax: syntax, Summary: summary, Complexity: complexity}
}

var deleted = core.Event{Name: "del", Class: core.GenericEvents}
