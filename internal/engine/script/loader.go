package script

import (
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/lua"
)

// The top level of a library that runs for longer than this is refused.
const (
	loadTime         = 500 * time.Millisecond
	acceptedLoadTime = time.Minute // from a log or a file, on a machine that may be slower
)

// A loader runs the top level of libraries, which can do nothing but register functions and log.
type loader struct {
	*runner
	confined  *lua.Confinement
	installed map[string]*Function
	planned   []*Function // registered since the plan began
	library   *Library    // that is being loaded
}

// newLoader takes the functions that are installed, whose memory its VM must count.
func newLoader(log Logger, installed map[string]*Function) *loader {
	l := &loader{runner: newRunner(log, true), installed: installed}
	l.Kept = l.kept
	members := l.commonAPI()
	members["register_function"] = lua.Func(l.register)
	l.confined = l.Confine(members, apiNames...)
	return l
}

func (l *loader) kept() (values []lua.Value) {
	for _, f := range l.installed {
		values = append(values, f.kept...)
	}
	for _, f := range l.planned {
		values = append(values, f.kept...)
	}
	return values
}

// endPlan forgets the functions of a plan, which are about to be installed or dropped.
func (l *loader) endPlan() { l.planned = nil }

// load gives a library its functions.
func (l *loader) load(library *Library, code string, accepted bool) error {
	body, err := l.Compile(code, l.chunk)
	if err != nil {
		return engine.Errorf("ERR Error compiling function: %v", err)
	}
	limit, start, interrupt := loadTime, time.Now(), l.Interrupt
	if accepted {
		limit = acceptedLoadTime
	}
	l.library, l.Interrupt = library, func() error {
		if time.Since(start) > limit {
			return engine.Errorf("ERR FUNCTION LOAD timeout (%.2fs)", limit.Seconds())
		}
		return nil
	}
	_, failure := l.confined.Run(body)
	defer l.Release()
	l.library, l.Interrupt = nil, interrupt
	if failure != nil {
		return engine.Error("ERR Error registering functions: " + describe(failure))
	}
	var bodies []*lua.Function
	for _, f := range library.Functions {
		bodies = append(bodies, f.body)
	}
	stateless := lua.Stateless(bodies) // of all together, since one may give another a table
	for _, f := range library.Functions {
		f.stateless = stateless
	}
	return checkFunctions(library)
}

func checkFunctions(library *Library) error {
	names := map[string]bool{}
	for _, f := range library.Functions {
		if !isName(f.Name) {
			return engine.Error("ERR Function " + nameRule)
		} else if names[strings.ToLower(f.Name)] {
			return engine.Error("ERR Function already exists in the library")
		}
		names[strings.ToLower(f.Name)] = true
	}
	if len(names) == 0 {
		return engine.Error("ERR No functions registered")
	}
	return nil
}

const registration = "server.register_function"

func (l *loader) register(c lua.Call) int {
	insist(c, l.library != nil, registration+" can only be called on FUNCTION LOAD command")
	insist(c, c.Count() == 1 || c.Count() == 2, "wrong number of arguments to "+registration)
	f := &Function{Program: Program{Flags: Declared, runner: l.runner}, library: l.library}
	if c.Count() == 1 {
		f.takeNamedArguments(c)
	} else {
		var ok bool
		f.Name, ok = lua.ToString(c.Arg(1))
		insist(c, ok, "first argument to "+registration+" must be a string")
		f.body = c.Arg(2).Function()
		insist(c, f.body != nil, "second argument to "+registration+" must be a function")
		f.kept = []lua.Value{c.Arg(1), c.Arg(2)}
	}
	l.library.Functions = append(l.library.Functions, f)
	l.planned = append(l.planned, f)
	return 0
}

func (f *Function) takeNamedArguments(c lua.Call) {
	t := c.Arg(1).Table()
	insist(c, t != nil, "calling "+registration+" with a single argument is only applicable to Lua table (representing named arguments).")
	named := false
	for k, v := range t.Fields() {
		f.kept = append(f.kept, v)
		key, _ := lua.ToString(k)
		switch text, isText := lua.ToString(v); strings.ToLower(key) {
		case "function_name":
			insist(c, isText, "function_name argument given to "+registration+" must be a string")
			f.Name, named = text, true
		case "description":
			insist(c, isText, "description argument given to "+registration+" must be a string")
			f.Description = &text
		case "callback":
			f.body = v.Function()
			insist(c, f.body != nil, "callback argument given to "+registration+" must be a function")
		case "flags":
			names := v.Table()
			insist(c, names != nil, "flags argument to "+registration+" must be a table representing function flags")
			for i := 1; !names.Item(i).IsNil(); i++ {
				name, _ := lua.ToString(names.Item(i))
				insist(c, f.Flags.add(strings.ToLower(name)), "unknown flag given")
			}
		default:
			insist(c, false, "unknown argument given to "+registration)
		}
	}
	insist(c, named, registration+" must get a function name argument")
	insist(c, f.body != nil, registration+" must get a callback argument")
}
