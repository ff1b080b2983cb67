package commands

import (
	"log/slog"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/filter"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/list"
	"github.com/slotkv/slotkv/internal/engine/script"
	"github.com/slotkv/slotkv/internal/engine/stream"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// New returns an engine with all families.
func New(options engine.Options) (e *engine.Engine, err error) {
	log := func(level slog.Level, message string) { e.LogScript(level, message) }
	cache, libraries := script.NewCache(log), script.NewLibraries(log)
	e, err = engine.New(options, []engine.Family{
		{Commands: append(keyCommands(), partCommand())},
		{Commands: expireCommands()},
		{Commands: dbCommands()},
		{Commands: []engine.Command{commandCommand()}},
		{Commands: stringCommands(), Type: keyspace.StringType},
		{Commands: bitmapCommands()},
		{Commands: hashCommands(), Type: dict.HashType},
		{Commands: fieldDeadlineCommands()},
		{Commands: setCommands(), Type: dict.SetType},
		{Commands: listCommands(), Type: list.ValueType},
		{Commands: zsetCommands(), Type: zset.ValueType},
		{Commands: streamCommands(), Type: stream.ValueType},
		{Commands: bloomCommands(), Type: filter.BloomType, Category: "bloom", Group: "bf"},
		{Commands: cuckooCommands(), Type: filter.CuckooType, Category: "cuckoo", Group: "cf"},
		{Commands: sortCommands()},
		{Commands: hllCommands()},
		{Commands: geoCommands()},
		{Commands: scriptCommands(cache)},
		{Commands: functionCommands(libraries)},
	})
	if err == nil {
		e.Hold(libraries)
		e.CountScriptsIn(cache)
	}
	return e, err
}

func doc(syntax, summary, complexity string) engine.Doc {
	return engine.Doc{Syntax: syntax, Summary: summary, Complexity: complexity}
}

var deleted = engine.Event{Name: "del", Class: engine.GenericEvents}
