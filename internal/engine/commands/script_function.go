package commands

import (
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/script"
	"github.com/slotkv/slotkv/internal/format/glob"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

type functions struct{ *script.Libraries }

func functionCommands(libraries *script.Libraries) []engine.Command {
	const changes = engine.Write | engine.NoScript
	f := functions{libraries}
	flagsByName := func(name []byte) script.Flags {
		if found := f.Find(name); found != nil {
			return found.Flags
		}
		return 0
	}
	// Redis does not call these read-only, but their replies tell of data and must wait for the commit.
	reads := func([][]byte) engine.Flags { return engine.NoScript | engine.ReadOnly }
	return append(scriptRunners("fcall", "function", "a function", f.call, flagsByName), engine.Command{
		Name: "function", Arity: -2, ACL: engine.Scripting, Doc: doc("", "Manages function libraries.", "O(1)"), Subcommands: []engine.Command{
			{Name: "load", Arity: -3, Flags: changes | engine.DenyOOM, ACL: engine.Scripting,
				Tips: engine.AllShards | engine.AllSucceeded, Run: f.load,
				Doc: doc("[REPLACE] code", "Adds a library, and answers its name.", "O(N) in the code's length")},
			{Name: "delete", Arity: 3, Flags: changes, ACL: engine.Scripting, Tips: engine.AllShards | engine.AllSucceeded, Run: f.delete,
				Doc: doc("library", "Removes a library.", "O(N) in its functions")},
			{Name: "flush", Arity: -2, Flags: changes, ACL: engine.Scripting, Tips: engine.AllShards | engine.AllSucceeded, Run: f.flush,
				Doc: doc("[ASYNC | SYNC]", "Removes all libraries.", "O(1)")},
			{Name: "list", Arity: -2, Flags: engine.NoScript, Demands: reads, ACL: engine.Scripting, Run: f.list,
				Doc: doc("[LIBRARYNAME pattern] [WITHCODE]", "Describes the libraries.", "O(N) in functions")},
			{Name: "dump", Arity: 2, Flags: engine.NoScript, Demands: reads, ACL: engine.Scripting, Run: f.dump,
				Doc: doc("", "Answers all libraries as a payload for RESTORE.", "O(N) in the code's length")},
			{Name: "restore", Arity: -3, Flags: changes | engine.DenyOOM, ACL: engine.Scripting,
				Tips: engine.AllShards | engine.AllSucceeded, Run: f.restore,
				Doc: doc("payload [FLUSH | APPEND | REPLACE]", "Adds the libraries of a payload.", "O(N) in the code's length")},
			{Name: "stats", Arity: 2, Flags: engine.NoScript | engine.AllowBusy, ACL: engine.Scripting,
				Tips: engine.AllShards | engine.SpecialResponse, Run: f.stats,
				Doc: doc("", "Describes the busy function, and counts the others.", "O(1)")},
			{Name: "kill", Arity: 2, Flags: engine.NoScript | engine.AllowBusy, ACL: engine.Scripting,
				Tips: engine.AllShards | engine.OneSucceeded, Run: kill(true),
				Doc: doc("", "Ends a busy function that has not written.", "O(1)")},
		},
	})
}

// FCALL function numkeys [key ...] [arg ...]
func (f functions) call(c *engine.Call) error {
	function := f.Find(c.Args[1])
	if function == nil {
		return engine.Error("ERR Function not found")
	}
	if _, err := parseInt(c.Args[2]); err != nil {
		return engine.Error("ERR Bad number of keys provided")
	}
	keys, err := scriptKeys(c)
	if err != nil {
		return err
	}
	return function.Run(c, keys)
}

// FUNCTION LOAD [REPLACE] code
func (f functions) load(c *engine.Call) error {
	policy, last := script.Append, len(c.Args)-1
	for _, option := range c.Args[2:last] {
		policy = script.Replace
		if !engine.Is(option, "replace") {
			return engine.Errorf("ERR Unknown option given: %.128s", option)
		}
	}
	code := string(c.Args[last])
	if c.Importing() {
		return f.adopt(c, code)
	}
	// A client that loads a library at every primary may find that a move was quicker.
	held := f.Holding(code)
	overtaken := held != nil && held.Arrival != 0
	if overtaken {
		policy = script.Replace
	}
	change, err := f.Plan([]string{code}, policy, c.Replaying())
	if err != nil {
		return err
	}
	f.apply(c, change)
	if overtaken {
		c.LogAs("FUNCTION", []byte("LOAD"), []byte("REPLACE"), c.Args[last])
	}
	c.Reply.String(change.Added[0].Name)
	return nil
}

// givesWay reports whether an import may replace or delete a library: no slot of this shard can depend on it.
func givesWay(c *engine.Call, library *script.Library) bool {
	return !c.OwnsSlots() || library.Arrival == c.NextArrival()
}

// adopt takes a library that comes with slots from another shard, unless one that does not give way has
// its name or one of its functions.
func (f functions) adopt(c *engine.Call, code string) error {
	change, err := f.Plan([]string{code}, script.Displace, true)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(change.Gone, func(l *script.Library) bool { return !givesWay(c, l) }) {
		return nil
	}
	change.Added[0].Arrival = c.NextArrival()
	for _, old := range change.Gone {
		c.LogAs("FUNCTION", []byte("DELETE"), []byte(old.Name))
	}
	c.LogAs("FUNCTION", c.Args[1:]...)
	f.apply(c, change)
	return nil
}

// apply makes a change, and tells the engine how the libraries then differ.
func (f functions) apply(c *engine.Call, change script.Change) {
	var gone, loaded []string
	for _, library := range change.Added {
		if old := f.Named(library.Name); old == nil || old.Source != library.Source {
			loaded = append(loaded, library.Source)
		}
	}
	f.Apply(change)
	for _, old := range change.Gone {
		if f.Named(old.Name) == nil {
			gone = append(gone, old.Name)
		}
	}
	c.ChangedLibraries(gone, loaded)
}

// FUNCTION DELETE library
func (f functions) delete(c *engine.Call) error {
	library := f.Named(string(c.Args[2]))
	if c.Importing() && (library == nil || !givesWay(c, library)) {
		return nil
	}
	if library == nil {
		return engine.Error("ERR Library not found")
	}
	f.apply(c, script.Change{Gone: []*script.Library{library}})
	c.Reply.OK()
	return nil
}

func tooManyForFunction(c *engine.Call) error {
	return engine.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try FUNCTION HELP.", c.Args[1])
}

func (f functions) flush(c *engine.Call) error {
	if len(c.Args) > 3 {
		return tooManyForFunction(c)
	} else if !isFlushMode(c.Args[2:]) {
		return engine.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	f.apply(c, script.Change{Gone: f.All()})
	f.Clear() // the VM too, with whatever has been set in it
	c.Reply.OK()
	return nil
}

func (f functions) dump(c *engine.Call) error {
	c.Reply.Bulk(rdb.DumpLibraries(f.Sources()))
	return nil
}

// FUNCTION RESTORE payload [FLUSH | APPEND | REPLACE]
func (f functions) restore(c *engine.Call) error {
	policy, known := script.Append, true
	if len(c.Args) > 4 {
		return tooManyForFunction(c)
	} else if len(c.Args) == 4 {
		policies := map[string]script.Policy{"flush": script.Flush, "append": script.Append, "replace": script.Replace}
		policy, known = policies[strings.ToLower(string(c.Args[3]))]
	}
	if !known {
		return engine.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	sources, err := rdb.RestoreLibraries(c.Args[2])
	if err != nil {
		return engine.Errorf("ERR %v", err)
	}
	change, err := f.Plan(sources, policy, c.Replaying())
	if err != nil {
		return err
	}
	f.apply(c, change)
	c.Reply.OK()
	return nil
}

// FUNCTION LIST [LIBRARYNAME pattern] [WITHCODE]
func (f functions) list(c *engine.Call) error {
	libraries, withCode, filtered := f.All(), false, false
	for i := 2; i < len(c.Args); i++ {
		switch arg := c.Args[i]; {
		case engine.Is(arg, "withcode") && !withCode:
			withCode = true
		case !engine.Is(arg, "libraryname") || filtered:
			return engine.Errorf("ERR Unknown argument %.128s", arg)
		case i == len(c.Args)-1:
			return engine.Error("ERR library name argument was not given")
		default:
			i, filtered = i+1, true
			libraries = slices.DeleteFunc(libraries, func(l *script.Library) bool { return !glob.MatchFold(c.Args[i], []byte(l.Name)) })
		}
	}
	c.Reply.Array(len(libraries))
	for _, library := range libraries {
		describeLibrary(c, library, withCode)
	}
	return nil
}

func describeLibrary(c *engine.Call, library *script.Library, withCode bool) {
	w := c.Reply
	if withCode {
		w.Map(4)
	} else {
		w.Map(3)
	}
	for _, word := range []string{"library_name", library.Name, "engine", "LUA", "functions"} {
		w.String(word)
	}
	w.Array(len(library.Functions))
	for _, function := range library.Functions {
		w.Map(3)
		w.String("name")
		w.String(function.Name)
		w.String("description")
		if function.Description == nil {
			w.Null()
		} else {
			w.String(*function.Description)
		}
		w.String("flags")
		writeStatusSet(w, function.Flags.Names())
	}
	if withCode {
		w.String("library_code")
		w.String(library.Source)
	}
}

func (f functions) stats(c *engine.Call) error {
	args, age, err := c.BusyFunction()
	if err != nil {
		return err
	}
	if args == nil { // a busy function has changed no library, and holds up the gate
		c.Reveal()
	}
	w := c.Reply
	w.Map(2)
	w.String("running_script")
	if args == nil {
		w.Null()
	} else {
		w.Map(3)
		w.String("name")
		w.Bulk(args[1])
		w.String("command")
		w.Bulks(args...)
		w.String("duration_ms")
		w.Int(age.Milliseconds())
	}
	libraries, count := f.Counts()
	w.String("engines")
	w.Map(1)
	w.String("LUA")
	w.Map(2)
	w.String("libraries_count")
	w.Count(libraries)
	w.String("functions_count")
	w.Count(count)
	return nil
}
