package commands

import (
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/glob"
	"github.com/slotkv/slotkv/internal/rdb"
	"github.com/slotkv/slotkv/pkg/engine/internal/core"
	"github.com/slotkv/slotkv/pkg/engine/internal/script"
)

type functions struct{ *script.Libraries }

func functionCommands(libraries *script.Libraries) []core.Command {
	const changes = core.Write | core.NoScript
	f := functions{libraries}
	flagsByName := func(name []byte) script.Flags {
		if found := f.Find(name); found != nil {
			return found.Flags
		}
		return 0
	}
	// Redis does not call these read-only, but their replies tell of data and must wait for the gate.
	reads := func([][]byte) core.Flags { return core.NoScript | core.ReadOnly }
	return append(scriptRunners("fcall", "function", "a function", f.call, flagsByName), core.Command{
		Name: "function", Arity: -2, ACL: core.Scripting, Doc: doc("", "Manages function libraries.", "O(1)"), Subcommands: []core.Command{
			{Name: "load", Arity: -3, Flags: changes | core.DenyOOM, ACL: core.Scripting, Run: f.load,
				Doc: doc("[REPLACE] code", "Adds a library, and answers its name.", "O(N) in the code's length")},
			{Name: "delete", Arity: 3, Flags: changes, ACL: core.Scripting, Run: f.delete,
				Doc: doc("library", "Removes a library.", "O(N) in its functions")},
			{Name: "flush", Arity: -2, Flags: changes, ACL: core.Scripting, Run: f.flush,
				Doc: doc("[ASYNC | SYNC]", "Removes all libraries.", "O(1)")},
			{Name: "list", Arity: -2, Flags: core.NoScript, Demands: reads, ACL: core.Scripting, Run: f.list,
				Doc: doc("[LIBRARYNAME pattern] [WITHCODE]", "Describes the libraries.", "O(N) in functions")},
			{Name: "dump", Arity: 2, Flags: core.NoScript, Demands: reads, ACL: core.Scripting, Run: f.dump,
				Doc: doc("", "Answers all libraries as a payload for RESTORE.", "O(N) in the code's length")},
			{Name: "restore", Arity: -3, Flags: changes | core.DenyOOM, ACL: core.Scripting, Run: f.restore,
				Doc: doc("payload [FLUSH | APPEND | REPLACE]", "Adds the libraries of a payload.", "O(N) in the code's length")},
			{Name: "stats", Arity: 2, Flags: core.NoScript | core.AllowBusy, ACL: core.Scripting, Run: f.stats,
				Doc: doc("", "Describes the busy function, and counts the others.", "O(1)")},
			{Name: "kill", Arity: 2, Flags: core.NoScript | core.AllowBusy, ACL: core.Scripting, Run: kill(true),
				Doc: doc("", "Ends a busy function that has not written.", "O(1)")},
		},
	})
}

// FCALL function numkeys [key ...] [arg ...]
func (f functions) call(c *core.Call) error {
	function := f.Find(c.Args[1])
	if function == nil {
		return core.Error("ERR Function not found")
	}
	if _, err := parseInt(c.Args[2]); err != nil {
		return core.Error("ERR Bad number of keys provided")
	}
	keys, err := scriptKeys(c)
	if err != nil {
		return err
	}
	return function.Run(c, keys)
}

// FUNCTION LOAD [REPLACE] code
//
// The cut of a move brings its shard's libraries. A shard takes them only with its first slots.
func (f functions) load(c *core.Call) error {
	policy, last := script.Append, len(c.Args)-1
	for _, option := range c.Args[2:last] {
		if policy = script.Replace; !core.Is(option, "replace") {
			return core.Errorf("ERR Unknown option given: %.128s", option)
		}
	}
	if c.Importing() {
		if policy = script.Displace; c.OwnsSlots() {
			return nil
		}
	}
	name, err := f.install(c, []string{string(c.Args[last])}, policy)
	c.Reply.String(name)
	return err
}

func (f functions) install(c *core.Call, sources []string, policy script.Policy) (string, error) {
	before := f.All()
	name, err := f.Install(sources, policy, c.Replaying())
	if err != nil {
		return "", err
	}
	after := f.All()
	if policy == script.Displace { // which no command spells
		for _, old := range before {
			if old.Name != name && !slices.Contains(after, old) {
				c.LogAs("FUNCTION", []byte("DELETE"), []byte(old.Name))
			}
		}
		c.LogAs("FUNCTION", c.Args[1:]...)
	}
	c.ChangedLibraries(!slices.EqualFunc(before, after, func(a, b *script.Library) bool { return a.Source == b.Source }))
	return name, nil
}

func (f functions) delete(c *core.Call) error {
	if !f.Delete(string(c.Args[2])) {
		return core.Error("ERR Library not found")
	}
	c.ChangedLibraries(true)
	c.Reply.OK()
	return nil
}

func tooManyForFunction(c *core.Call) error {
	return core.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try FUNCTION HELP.", c.Args[1])
}

func (f functions) flush(c *core.Call) error {
	if len(c.Args) > 3 {
		return tooManyForFunction(c)
	} else if !isFlushMode(c.Args[2:]) {
		return core.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	}
	libraries, _ := f.Counts()
	f.Clear()
	c.ChangedLibraries(libraries > 0)
	c.Reply.OK()
	return nil
}

func (f functions) dump(c *core.Call) error {
	c.Reply.Bulk(rdb.DumpLibraries(f.Sources()))
	return nil
}

// FUNCTION RESTORE payload [FLUSH | APPEND | REPLACE]
func (f functions) restore(c *core.Call) error {
	policy, known := script.Append, true
	if len(c.Args) > 4 {
		return tooManyForFunction(c)
	} else if len(c.Args) == 4 {
		policies := map[string]script.Policy{"flush": script.Flush, "append": script.Append, "replace": script.Replace}
		policy, known = policies[strings.ToLower(string(c.Args[3]))]
	}
	if !known {
		return core.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	sources, err := rdb.RestoreLibraries(c.Args[2])
	if err != nil {
		return core.Errorf("ERR %v", err)
	}
	_, err = f.install(c, sources, policy)
	c.Reply.OK()
	return err
}

// FUNCTION LIST [LIBRARYNAME pattern] [WITHCODE]
func (f functions) list(c *core.Call) error {
	libraries, withCode, filtered := f.All(), false, false
	for i := 2; i < len(c.Args); i++ {
		switch arg := c.Args[i]; {
		case core.Is(arg, "withcode") && !withCode:
			withCode = true
		case !core.Is(arg, "libraryname") || filtered:
			return core.Errorf("ERR Unknown argument %.128s", arg)
		case i == len(c.Args)-1:
			return core.Error("ERR library name argument was not given")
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

func describeLibrary(c *core.Call, library *script.Library, withCode bool) {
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
		if w.String("description"); function.Description == nil {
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

func (f functions) stats(c *core.Call) error {
	args, age, err := c.BusyFunction()
	if err != nil {
		return err
	}
	w := c.Reply
	w.Map(2)
	if w.String("running_script"); args == nil {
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
