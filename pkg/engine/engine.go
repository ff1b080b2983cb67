// Package engine is slotkv's single-threaded data engine: a request in, a reply and its effects out.
// It knows no sockets, disks or sentinels.
//
// A host makes a Session for each client, and for each batch of requests calls SetTime, Prepare, and
// Execute on each. It then takes the effects from Engine.Log and the replies from the sessions.
// Between batches it gives time to Tick, Expire, Evict, TimeOut, Reclaim and a running Cut.
package engine

import (
	"github.com/slotkv/slotkv/pkg/engine/internal/commands"
	"github.com/slotkv/slotkv/pkg/engine/internal/core"
	"github.com/slotkv/slotkv/pkg/engine/internal/keyspace"
)

type (
	// An Engine holds data and runs commands on it. Only one goroutine at a time may use it.
	Engine = core.Engine
	// Options are fixed for the life of an engine.
	Options = core.Options
	// Limits say when small collections change their form. They may change between commands.
	Limits = core.Limits
	// A MemoryLimit bounds the data, and says which keys are evicted.
	MemoryLimit = core.MemoryLimit
	// Overhead is the memory of a host. One that has a method of this name shows it in MEMORY STATS.
	Overhead = core.Overhead
	// Stats count what has happened.
	Stats = core.Stats
	// Usage describes what an engine holds.
	Usage = core.Usage
	// A Host is the program around an engine.
	Host = core.Host
	// A HostCommand is a command that the host runs.
	HostCommand = core.HostCommand
	// A Session is what the engine knows of one client.
	Session = core.Session
	// A Request is one command of a session.
	Request = core.Request
	// A Demand is what a command needs in order to run.
	Demand = core.Demand
	// Flags say what a command does and when it may run.
	Flags = core.Flags
	// An Error is a reply that refuses a command.
	Error = core.Error
	// A Cut writes some slots as they were when it began, a step at a time.
	Cut = keyspace.Cut
	// A Digest sums up some slots, a step at a time, so that two copies of them can be compared.
	Digest = keyspace.Digest
	// A Replayer applies commands that have run elsewhere or before.
	Replayer = core.Replayer
	// An Observer is told of the commands that run.
	Observer = core.Observer
	// CommandStats describe the calls of one command.
	CommandStats = core.CommandStats
	// TrackingOptions are those of CLIENT TRACKING.
	TrackingOptions = core.TrackingOptions
	// A ScriptHost is what scripts need of the host.
	ScriptHost = core.ScriptHost
	// A Source is where replayed commands come from.
	Source = core.Source
)

// The flags that concern a host.
const (
	Write      = core.Write
	ReadOnly   = core.ReadOnly
	Publishes  = core.Publishes
	Admin      = core.Admin
	PubSub     = core.PubSub
	NoScript   = core.NoScript
	Blocking   = core.Blocking
	Loading    = core.Loading
	Stale      = core.Stale
	Fast       = core.Fast
	NoAuth     = core.NoAuth
	NoMulti    = core.NoMulti
	AllowBusy  = core.AllowBusy
	Immediate  = core.Immediate
	Subscribed = core.Subscribed
	Replayable = core.Replayable
)

// The ACL categories of a host's commands, besides those that follow from their flags.
const (
	Connection     = core.Connection
	Dangerous      = core.Dangerous
	Administrative = core.Administrative
)

// Where a Replayer's commands come from.
const (
	FromFile    = core.FromFile
	FromPrimary = core.FromPrimary
	FromShard   = core.FromShard
)

// Errors that a host returns.
const (
	ErrHold       = core.ErrHold
	ErrSyntax     = core.ErrSyntax
	ErrNotInteger = core.ErrNotInteger
)

// New returns an empty engine.
func New(options Options) (*Engine, error) { return commands.New(options) }

// Is reports whether an argument is a word, which must be in lower case, in any case.
func Is(arg []byte, word string) bool { return core.Is(arg, word) }

// Errorf returns an Error with a formatted text.
func Errorf(format string, args ...any) error { return core.Errorf(format, args...) }
