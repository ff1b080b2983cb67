package config

import (
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/engine/limits"
	"github.com/slotkv/slotkv/internal/format/glob"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// A Config is a plain value. Copies share their slices, which nothing changes in place.
// The table in options.go says what each field means.
type Config struct {
	File string // that Load has read, as an absolute path, or empty

	Access
	TLS
	Observation

	Bind             []string // a "-" before an address means that it may be unavailable
	Port             int
	UnixSocket       string // Load makes it absolute, unless it is empty
	UnixSocketPerm   fs.FileMode
	UnixSocketGroup  string
	ProtectedMode    bool
	IOThreads        int
	MaxClients       int
	Timeout          time.Duration
	TCPKeepAlive     time.Duration
	QueryBufferLimit int64
	OutputLimits     OutputLimits

	Memory

	Databases            int
	ClusterDatabases     int
	Hz                   int
	LogLevel             slog.Level
	LogFile              string // Load makes it absolute, unless it is empty
	NotifyKeyspaceEvents string

	Dir               string // Load makes it absolute
	DBFilename        string
	RDBCompression    bool
	RDBDialect        rdb.Dialect
	Save              []SaveRule
	StopWritesUnsaved bool
	AppendOnly        bool
	AppendFsync       AppendFsync
	AppendDirname     string
	AppendFilename    string
	AOFRewritePercent int
	AOFRewriteMinSize int64

	ReplicaOf          string // host:port, or empty
	ReplicaPriority    int
	BacklogSize        int64
	ReplTimeout        time.Duration
	SpoolLimit         int64
	MinReplicasToWrite int
	MinReplicasMaxLag  time.Duration

	Join          []string // host:port of each sentinel
	Durability    Durability
	BusyDownAfter time.Duration
	Zone          string
	Machine       string
	Rejoin        bool
	AnnounceHost  string
	AnnouncePort  int
	OutsidePort   int
	OutsideAddr   string // host:port, or empty

	limits.Limits
}

// OutputLimits bound the unsent replies of each class of client.
type OutputLimits struct {
	Normal, PubSub OutputLimit
}

// An OutputLimit drops a client at Hard bytes, or after SoftFor above Soft bytes. A size of 0 is no limit.
type OutputLimit struct {
	Hard, Soft int64
	SoftFor    time.Duration
}

// A SaveRule asks for a snapshot once the last is older than After and there have been Changes changes.
type SaveRule struct {
	After   time.Duration
	Changes int64
}

// AppendFsync says when the AOF is synced to disk.
type AppendFsync string

// The values of appendfsync.
const (
	FsyncEverysec AppendFsync = "everysec"
	FsyncAlways   AppendFsync = "always"
	FsyncNo       AppendFsync = "no"
)

// Durability says whether a cluster member's replies wait for its in-sync replicas.
type Durability string

// The values of durability.
const (
	Replicated Durability = "replicated"
	Async      Durability = "async"
)

// Default returns the configuration of a node that was given no options.
func Default() Config {
	c := Config{Access: Access{ClusterSecret: trust.Secret("")}}
	for _, o := range c.options() {
		if o.get == nil {
			continue
		}
		if err := o.set(o.initial); err != nil {
			panic(fmt.Sprintf("config: the default of %s: %v", o.name(), err))
		}
	}
	return c
}

// Get is GetAt for a node that is not sharded.
func (c *Config) Get(patterns []string) [][2]string { return c.GetAt(false, patterns) }

// GetAt answers CONFIG GET with pairs of a name and a value. As in Valkey, an alias is listed like an
// option of its own, and a name without wildcards comes back as it was spelled. Whether the node is
// sharded is not for an option to say, but for its cluster's map.
func (c *Config) GetAt(sharded bool, patterns []string) [][2]string {
	var pairs [][2]string
	options := c.options()
	options.find("cluster-enabled").value = boolean(&sharded)
	for _, o := range options {
		if o.get == nil {
			continue
		}
		for _, name := range strings.Fields(o.names) {
			i := slices.IndexFunc(patterns, func(p string) bool { return glob.MatchFold([]byte(p), []byte(name)) })
			if i < 0 {
				continue
			}
			if strings.EqualFold(patterns[i], name) {
				name = patterns[i]
			}
			pairs = append(pairs, [2]string{name, o.get()})
		}
	}
	return pairs
}

// With answers CONFIG SET. It returns c with every pair of a name and a value applied, or c as it
// was and the error reply.
func (c Config) With(pairs [][2]string) (Config, error) {
	changed := c
	options := changed.options()
	seen := map[string]bool{}
	for _, pair := range pairs {
		name := strings.ToLower(pair[0])
		switch o := options.find(name); {
		case o == nil:
			return c, fmt.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", pair[0])
		case o.change == atStart || o.change == byCluster:
			return c, setFailed(pair[0], refusal("can't set immutable config"))
		case o.change == protected:
			return c, setFailed(pair[0], refusal("can't set protected config"))
		case seen[name]:
			return c, setFailed(pair[0], refusal("duplicate parameter"))
		}
		seen[name] = true
	}
	for _, pair := range pairs {
		name := strings.ToLower(pair[0])
		if err := options.find(name).set(pair[1]); err != nil {
			return c, setFailed(name, err)
		}
	}
	return changed, nil
}

func setFailed(name string, reason error) error {
	return fmt.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %w", name, reason)
}
