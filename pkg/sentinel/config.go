package sentinel

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/slotkv/slotkv/pkg/replication"
)

// What the zero fields of a Config stand for.
const (
	DefaultPort         = 26379
	DefaultSentinels    = 3
	DefaultDownAfter    = time.Second
	DefaultReplaceAfter = time.Minute
)

// Limits on a Config. Run refuses a value past one of them.
const (
	maxSentinels = 15
	maxJoin      = 64
	maxHost      = 253
	minDownAfter = 200 * time.Millisecond
	maxDownAfter = 10 * time.Minute
	minLease     = 30 * time.Millisecond
)

// A Config describes a sentinel.
type Config struct {
	// Bind lists the addresses to listen on, in Redis's syntax. The default is loopback.
	Bind []string
	// Port is used for both TCP and UDP.
	Port int
	// Dir holds the sentinel's identity and its copy of the map. The default is the working directory.
	Dir string
	// Join lists sentinels as host:port. It may include this one, and names that do not resolve yet.
	Join []string
	// Sentinels is the number of voters. A new cluster forms once that many have met.
	Sentinels int
	// DownAfter is how long a node may be silent. It counts only when the cluster is founded.
	DownAfter time.Duration
	// Lease is how long a replica's answer to a heartbeat lets its primary serve. It too counts only when the
	// cluster is founded. The default is 150 ms, or half of DownAfter if that is less.
	Lease time.Duration
	// ReplaceAfter is how long a replica may be down before a spare node takes its place.
	ReplaceAfter time.Duration
	// AnnounceHost is where other sentinels reach this one. The default is its address on the way to them.
	AnnounceHost string
	// ProtectedMode refuses everything that does not come from loopback, unless there is a secret.
	ProtectedMode bool
	// ClusterSecret, if set, must be proved by nodes, other sentinels and clusterctl.
	ClusterSecret string
	// ClusterSecretFile, if set, takes its place. The first line is proved, all are accepted, and changes are noticed.
	ClusterSecretFile string
	// RequirePass, if set, is the password of Redis Sentinel's clients. It needs ClusterSecret.
	RequirePass string
	// With these PEM files, which are reloaded as they change, all TCP connections use TLS.
	TLSCertFile, TLSKeyFile, TLSCACertFile string
	// TLSAuthClients says whether a client needs a certificate: yes (the default), no or optional.
	TLSAuthClients string
	// HTTPPort, if set, serves metrics, health and the cluster's targets for Prometheus, and with Pprof Go's profiles.
	HTTPPort int
	Pprof    bool
	// Logger defaults to slog.Default().
	Logger *slog.Logger

	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// descriptors, if set, stands in for the process's limit.
	descriptors int
}

func (c Config) withDefaults() Config {
	if len(c.Bind) == 0 {
		c.Bind = []string{"127.0.0.1", "-::1"}
	}
	if c.lookup == nil {
		c.lookup = net.DefaultResolver.LookupNetIP
	}
	c.Port = cmp.Or(c.Port, DefaultPort)
	c.Dir = cmp.Or(c.Dir, ".")
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Sentinels = cmp.Or(c.Sentinels, DefaultSentinels)
	c.DownAfter = cmp.Or(c.DownAfter, DefaultDownAfter)
	c.ReplaceAfter = cmp.Or(c.ReplaceAfter, DefaultReplaceAfter)
	return c
}

func (c Config) check() error {
	longestLease := replication.Timing{DownAfter: c.DownAfter}.LongestLease()
	switch {
	case !isPort(strconv.Itoa(c.Port)):
		return fmt.Errorf("--port must be between 1 and 65535, not %d", c.Port)
	case c.HTTPPort != 0 && !isPort(strconv.Itoa(c.HTTPPort)):
		return fmt.Errorf("--http-port must be between 1 and 65535, not %d", c.HTTPPort)
	case c.Sentinels < 1 || c.Sentinels > maxSentinels:
		return fmt.Errorf("--sentinels must be between 1 and %d, not %d", maxSentinels, c.Sentinels)
	case c.DownAfter < minDownAfter || c.DownAfter > maxDownAfter:
		return fmt.Errorf("--down-after-ms must be between %d and %d, not %d",
			minDownAfter.Milliseconds(), maxDownAfter.Milliseconds(), c.DownAfter.Milliseconds())
	case c.Lease > longestLease:
		return fmt.Errorf("--lease-ms must be at most %d, half of --down-after-ms, since a node that restarts waits only that long for the leases that it gave; not %d",
			longestLease.Milliseconds(), c.Lease.Milliseconds())
	case c.Lease != 0 && c.Lease < minLease:
		return fmt.Errorf("--lease-ms must be at least %d, not %d", minLease.Milliseconds(), c.Lease.Milliseconds())
	case c.ReplaceAfter < 0:
		return fmt.Errorf("--replace-after-ms must be above zero, not %d", c.ReplaceAfter.Milliseconds())
	case c.AnnounceHost != "" && !isHost(c.AnnounceHost):
		return fmt.Errorf("--announce-host needs an IP address or a host name, not %.80q", c.AnnounceHost)
	case len(c.Join) > maxJoin:
		return fmt.Errorf("--join takes at most %d addresses", maxJoin)
	}
	for _, addr := range c.Join {
		if host, port, _ := net.SplitHostPort(addr); !isHost(host) || !isPort(port) {
			return fmt.Errorf("--join needs host:port, not %.80q", addr)
		}
	}
	return nil
}

func isHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return !ip.IsUnspecified()
	}
	return host != "" && len(host) <= maxHost && !strings.ContainsAny(host, ":/,\"' \t\r\n")
}

func isPort(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0
}

// warnOfUnusedTiming is for options that came too late, or that another founder has overruled.
func (c Config) warnOfUnusedTiming(inForce replication.Timing) {
	if c.DownAfter != DefaultDownAfter && c.DownAfter != inForce.DownAfter || c.Lease != 0 && c.Lease != inForce.Lease {
		c.Logger.Warn("the cluster keeps the --down-after-ms and --lease-ms that it was founded with, which differ from this sentinel's",
			"down-after-ms", inForce.DownAfter.Milliseconds(), "lease-ms", inForce.Lease.Milliseconds())
	}
}
