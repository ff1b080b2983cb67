package commands

import (
	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/pkg/engine/internal/core"
)

// flagNames are the flags that Redis has, in its order.
var flagNames = []struct {
	flag core.Flags
	name string
}{
	{core.Write, "write"}, {core.ReadOnly, "readonly"}, {core.DenyOOM, "denyoom"}, {core.Admin, "admin"},
	{core.PubSub, "pubsub"}, {core.NoScript, "noscript"}, {core.Blocking, "blocking"}, {core.Loading, "loading"},
	{core.Stale, "stale"}, {core.Fast, "fast"}, {core.NoAuth, "no_auth"}, {core.NoMulti, "no_multi"},
}

func writeCommandInfo(w *resp.Writer, command *core.Command) {
	w.Array(10)
	w.String(command.FullName())
	w.Count(command.Arity)
	writeStatusSet(w, flagsOf(command))
	w.Count(command.Keys.First)
	w.Count(command.Keys.Last)
	w.Count(command.Keys.Step)
	writeStatusSet(w, categoriesOf(command))
	tips := tipsOf(command)
	w.Set(len(tips))
	for _, tip := range tips {
		w.String(tip)
	}
	writeKeySpecs(w, command)
	w.Array(len(command.Subcommands))
	for i := range command.Subcommands {
		writeCommandInfo(w, &command.Subcommands[i])
	}
}

func writeStatusSet(w *resp.Writer, words []string) {
	w.Set(len(words))
	for _, word := range words {
		w.Status(word)
	}
}

func hasMovableKeys(command *core.Command) bool {
	return command.Keys.Counted > 0 || command.Keys.Extra != nil
}

func flagsOf(command *core.Command) (names []string) {
	for _, f := range flagNames {
		if command.Flags&f.flag != 0 {
			names = append(names, f.name)
		}
	}
	if hasMovableKeys(command) {
		names = append(names, "movablekeys")
	}
	return names
}

// categoriesOf returns a command's ACL categories, in Redis's order.
func categoriesOf(command *core.Command) (names []string) {
	family := command.ACL &^ core.Dangerous
	has := func(flag core.Flags) bool { return command.Flags&flag != 0 }
	for _, category := range []struct {
		name    string
		applies bool
	}{
		{"@keyspace", family == core.Keyspace}, {"@read", has(core.ReadOnly)}, {"@write", has(core.Write)},
		{"@set", family == core.Set}, {"@sortedset", family == core.SortedSet}, {"@list", family == core.List},
		{"@hash", family == core.Hash}, {"@string", family == core.String}, {"@bitmap", family == core.Bitmap},
		{"@pubsub", has(core.PubSub)}, {"@admin", has(core.Admin)}, {"@fast", has(core.Fast)}, {"@slow", !has(core.Fast)},
		{"@blocking", has(core.Blocking)}, {"@dangerous", has(core.Admin) || family != command.ACL},
		{"@connection", family == core.Connection}, {"@transaction", family == core.Transaction},
		{"@bloom", family == core.Bloom}, {"@cuckoo", family == core.Cuckoo},
	} {
		if category.applies {
			names = append(names, category.name)
		}
	}
	return names
}

// tipsOf tells a cluster client where to send a command that concerns several nodes, and how to merge the replies.
func tipsOf(command *core.Command) []string {
	policies := func(request, response string) []string {
		return []string{"request_policy:" + request, "response_policy:" + response}
	}
	switch command.FullName() {
	case "del", "unlink", "exists", "touch":
		return policies("multi_shard", "agg_sum")
	case "mget":
		return []string{"request_policy:multi_shard"}
	case "mset":
		return policies("multi_shard", "all_succeeded")
	case "dbsize":
		return policies("all_shards", "agg_sum")
	case "keys":
		return []string{"request_policy:all_shards"}
	case "randomkey", "info":
		return policies("all_shards", "special")
	case "scan":
		return policies("special", "special")
	case "flushall", "flushdb", "ping":
		return policies("all_shards", "all_succeeded")
	case "wait", "waitaof":
		return policies("all_shards", "agg_min")
	case "config|set", "config|resetstat", "config|rewrite", "client|setname", "client|setinfo":
		return policies("all_nodes", "all_succeeded")
	}
	return nil
}

// keyFlagsOf says the most that a command may do to any of its keys.
func keyFlagsOf(command *core.Command) []string {
	switch {
	case command.Keys.Channels:
		return []string{"not_key"}
	case command.Flags&core.Write != 0:
		return []string{"RW", "access", "update"}
	}
	return []string{"RO", "access"}
}

// A keySearch is one of the two steps of a key specification: where the keys begin, and how they go on.
type keySearch struct {
	kind    string
	names   []string
	numbers []int
}

func writeKeySpecs(w *resp.Writer, command *core.Command) {
	var specs [][2]keySearch
	keys := command.Keys
	index := func(i int) keySearch { return keySearch{"index", []string{"index"}, []int{i}} }
	if last := keys.Last; keys.First > 0 {
		if last > 0 {
			last -= keys.First
		}
		specs = append(specs, [2]keySearch{index(keys.First), {"range", []string{"lastkey", "keystep", "limit"}, []int{last, keys.Step, 0}}})
	}
	if keys.Counted > 0 {
		specs = append(specs, [2]keySearch{index(keys.Counted), {"keynum", []string{"keynumidx", "firstkey", "keystep"}, []int{0, 1, 1}}})
	}
	if keys.Extra != nil {
		specs = append(specs, [2]keySearch{{kind: "unknown"}, {kind: "unknown"}})
	}
	w.Set(len(specs))
	for _, spec := range specs {
		w.Map(3)
		w.String("flags")
		writeStatusSet(w, keyFlagsOf(command))
		spec[0].write(w, "begin_search")
		spec[1].write(w, "find_keys")
	}
}

func (s keySearch) write(w *resp.Writer, step string) {
	w.String(step)
	w.Map(2)
	w.String("type")
	w.String(s.kind)
	w.String("spec")
	w.Map(len(s.names))
	for i, name := range s.names {
		w.String(name)
		w.Count(s.numbers[i])
	}
}
