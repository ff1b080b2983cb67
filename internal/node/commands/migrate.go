package commands

import (
	"bytes"
	"math"
	"net"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/status"
)

// A Migrate is the arguments of MIGRATE. It owns its bytes.
type Migrate struct {
	Addr          string
	DB            int64
	Login         []string // the arguments of AUTH, if any
	Timeout       time.Duration
	Keys          [][]byte // each once
	Copy, Replace bool
}

// A Migrator sends keys to another server.
type Migrator interface {
	// Migrate replies, now or later, to the running command of a standalone node's client.
	Migrate(c *clients.Client, m Migrate) error
}

type migrateCommand struct {
	status *status.Collector
	node   Migrator
}

// The places of MIGRATE's one key, and of its first option.
const migrateKeyAt, migrateOptionsAt = 3, 6

func (h *migrateCommand) table() []engine.HostCommand {
	return []engine.HostCommand{{
		Name: "migrate", Arity: -6, Flags: engine.Write | engine.NoScript | engine.NoMulti, ACL: engine.Keyspace | engine.Dangerous,
		Keys: engine.Keys{Extra: migrateKeys}.Use(engine.RW | engine.Access | engine.Delete), Run: h.migrate,
		Syntax:  `host port key | "" db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] [KEYS key [key ...]]`,
		Summary: "Moves or copies keys from a standalone node to another server. Other clients go on meanwhile.",
	}}
}

func migrateKeys(args [][]byte, places []int) []int {
	for at := migrateOptionsAt; at < len(args) && len(args[migrateKeyAt]) == 0; at++ {
		switch {
		case engine.Is(args[at], "auth"):
			at++
		case engine.Is(args[at], "auth2"):
			at += 2
		case engine.Is(args[at], "keys"):
			for at++; at < len(args); at++ {
				places = append(places, at)
			}
			return places
		}
	}
	return append(places, migrateKeyAt)
}

// MIGRATE host port key | "" db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] [KEYS key [key ...]]
func (h *migrateCommand) migrate(s *engine.Session, args [][]byte) error {
	switch {
	case !s.MayBlock():
		return engine.Error("ERR MIGRATE has no place in a log")
	case h.status.Role().Member:
		return engine.Error("ERR MIGRATE is for standalone nodes. A cluster moves whole slots, with clusterctl move or rebalance")
	}
	m, err := parseMigrateOptions(args)
	if err != nil {
		return err
	}
	db, dbOK := resp.ParseInt(args[4])
	timeout, timeoutOK := resp.ParseInt(args[5])
	if !dbOK || !timeoutOK {
		return engine.ErrNotInteger
	}
	if timeout <= 0 {
		timeout = 1000
	}
	m.Addr = net.JoinHostPort(string(args[1]), string(args[2]))
	m.DB = db
	m.Timeout = time.Duration(min(timeout, math.MaxInt32)) * time.Millisecond
	for _, at := range migrateKeys(args, nil) {
		m.Keys = append(m.Keys, bytes.Clone(args[at]))
	}
	slices.SortFunc(m.Keys, bytes.Compare)
	m.Keys = slices.CompactFunc(m.Keys, bytes.Equal)
	return h.node.Migrate(clients.Of(s), m)
}

func parseMigrateOptions(args [][]byte) (m Migrate, err error) {
	for rest := args[migrateOptionsAt:]; len(rest) > 0; rest = rest[1:] {
		switch option := rest[0]; {
		case engine.Is(option, "copy"):
			m.Copy = true
		case engine.Is(option, "replace"):
			m.Replace = true
		case engine.Is(option, "auth") && len(rest) > 1:
			m.Login = texts(rest[1:2])
			rest = rest[1:]
		case engine.Is(option, "auth2") && len(rest) > 2:
			m.Login = texts(rest[1:3])
			rest = rest[2:]
		case engine.Is(option, "keys") && len(args[migrateKeyAt]) > 0:
			return m, engine.Error("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string")
		case engine.Is(option, "keys"):
			return m, nil
		default:
			return m, engine.ErrSyntax
		}
	}
	return m, nil
}
