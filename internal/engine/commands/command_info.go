package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// flagNames are the flags that Redis has, in its order.
var flagNames = []struct {
	flag engine.Flags
	name string
}{
	{engine.Write, "write"}, {engine.ReadOnly, "readonly"}, {engine.DenyOOM, "denyoom"}, {engine.Admin, "admin"},
	{engine.PubSub, "pubsub"}, {engine.NoScript, "noscript"}, {engine.Blocking, "blocking"}, {engine.Loading, "loading"},
	{engine.Stale, "stale"}, {engine.Fast, "fast"}, {engine.NoAuth, "no_auth"}, {engine.NoMulti, "no_multi"},
	{engine.AllowBusy, "allow_busy"},
}

func writeCommandInfo(w *resp.Writer, command *engine.Command) {
	w.Array(10)
	w.String(command.FullName())
	w.Count(command.Arity)
	writeStatusSet(w, flagsOf(command))
	w.Count(command.Keys.First)
	w.Count(command.Keys.Last)
	w.Count(command.Keys.Step)
	writeStatusSet(w, categoriesOf(command))
	tips := command.Tips.Names()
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

func hasMovableKeys(command *engine.Command) bool {
	return command.Keys.Counted > 0 || command.Keys.Extra != nil
}

func flagsOf(command *engine.Command) (names []string) {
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

// categoriesOf returns a command's ACL categories as COMMAND names them.
func categoriesOf(command *engine.Command) (names []string) {
	for _, name := range command.Categories() {
		names = append(names, "@"+name)
	}
	return names
}

// A keySearch is one of the two steps of a key specification: where the keys begin, and how they go on.
type keySearch struct {
	kind    string
	names   []string
	numbers []int
	keyword string
}

// A keySpec is a run of keys that a command uses in the same way.
type keySpec struct{ begin, find keySearch }

func keySpecsOf(command *engine.Command) (specs []keySpec) {
	keys := command.Keys
	index := func(i int) keySearch { return keySearch{"index", []string{"index"}, []int{i}, ""} }
	span := func(first, last int) keySpec {
		if last > 0 {
			last -= first
		}
		return keySpec{index(first), keySearch{"range", []string{"lastkey", "keystep", "limit"}, []int{last, keys.Step, 0}, ""}}
	}
	switch {
	case keys.First == 0:
	case keys.Last == keys.First || command.KeyUse(nil, 0) == command.KeyUse(nil, 1):
		specs = append(specs, span(keys.First, keys.Last))
	default:
		specs = append(specs, span(keys.First, keys.First), span(keys.First+keys.Step, keys.Last))
	}
	if keys.Counted > 0 {
		specs = append(specs, keySpec{index(keys.Counted), keySearch{"keynum", []string{"keynumidx", "firstkey", "keystep"}, []int{0, 1, max(keys.Step, 1)}, ""}})
	}
	if keys.Keyword != "" {
		begin := keySearch{"keyword", []string{"startfrom"}, []int{-command.Arity - 3}, keys.Keyword}
		specs = append(specs, keySpec{begin, keySearch{"range", []string{"lastkey", "keystep", "limit"}, []int{-1, 1, 2}, ""}})
	} else if keys.Extra != nil {
		specs = append(specs, keySpec{keySearch{kind: "unknown"}, keySearch{kind: "unknown"}})
	}
	return specs
}

func writeKeySpecs(w *resp.Writer, command *engine.Command) {
	specs := keySpecsOf(command)
	w.Set(len(specs))
	for i, spec := range specs {
		w.Map(3)
		w.String("flags")
		writeStatusSet(w, command.KeyUse(nil, i).Names())
		spec.begin.write(w, "begin_search")
		spec.find.write(w, "find_keys")
	}
}

func (s keySearch) write(w *resp.Writer, step string) {
	w.String(step)
	w.Map(2)
	w.String("type")
	w.String(s.kind)
	w.String("spec")
	if s.keyword == "" {
		w.Map(len(s.names))
	} else {
		w.Map(1 + len(s.names))
		w.String("keyword")
		w.String(s.keyword)
	}
	for i, name := range s.names {
		w.String(name)
		w.Count(s.numbers[i])
	}
}
