package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/platform/telemetry"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/sentinel"
)

const sentinelUsage = `Usage: slotkv-node sentinel [--name value ...]

  --bind ADDRESS ...       addresses to listen on (default: loopback)
  --port N                 for TCP and UDP (default: 26379)
  --dir FOLDER             holds the sentinel's identity and the cluster map (default: .)
  --join HOST:PORT,...     the sentinels; the list may include this one
  --sentinels N            how many vote; a new cluster waits for them all (default: 3)
  --down-after-ms N        how long a node may be silent; fixed when the cluster is founded (default: 1000)
  --lease-ms N             how long a primary serves on a replica's word; fixed likewise (default: 150)
  --replace-after-ms N     how long a replica may be down before a spare takes its place (default: 60000)
  --announce-host HOST     where the other sentinels reach this one
  --http-port N            for /metrics, /healthz, /readyz and /targets (default: none)
  --pprof yes|no           also serve Go's profiles there (default: no)
  --log-format text|json   (default: text)
  --protected-mode yes|no  refuse other hosts while there is no secret (default: yes)
  --cluster-secret TEXT    what nodes, sentinels and clusterctl must prove; also from
                           --cluster-secret-file PATH or SLOTKV_CLUSTER_SECRET
  --requirepass TEXT       the password of Sentinel clients; also from
                           --requirepass-file PATH or SLOTKV_SENTINEL_REQUIREPASS
  --tls-port N             in place of --port: serve and dial with TLS only
  --tls-cert-file PATH, --tls-key-file PATH, --tls-ca-cert-file PATH
  --tls-auth-clients yes|no|optional
                           whether a client needs a certificate (default: yes)
`

// runSentinel runs `slotkv-node sentinel`, given the words after it.
func runSentinel(ctx context.Context, args []string) error {
	options, err := parseSentinel(args)
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(sentinelUsage)
		return nil
	} else if err != nil {
		return fmt.Errorf("%w; see `slotkv-node sentinel --help`", err)
	}
	log, flush := telemetry.OpenLog(os.Stdout, options.logJSON, nil)
	defer flush()
	options.Logger = log
	if options.warning != "" {
		log.Warn(options.warning)
	}
	return sentinel.Run(ctx, options.Config)
}

var errSentinelFile = errors.New("a sentinel reads no sentinel.conf: it takes flags, such as --port, --dir and --join. In place of " +
	"`sentinel monitor`, start each node with --join and run `clusterctl create --unsharded --name NAME`")

// parseSentinel reads options as a node does: each takes all the words up to the next.
func parseSentinel(args []string) (*sentinelOptions, error) {
	options := newSentinelOptions()
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		return nil, errSentinelFile
	}
	for len(args) > 0 {
		name := args[0]
		var words []string
		if end := strings.IndexAny(name, "= "); end >= 0 {
			name, words = name[:end], []string{name[end+1:]}
		}
		for args = args[1:]; len(args) > 0 && !strings.HasPrefix(args[0], "--"); args = args[1:] {
			words = append(words, args[0])
		}
		if err := setSentinelOption(options, name, words); err != nil {
			return nil, fmt.Errorf("%.80s: %w", name, err)
		}
	}
	return options, options.finish()
}

func setSentinelOption(config *sentinelOptions, name string, words []string) (err error) {
	value := strings.Join(words, " ")
	list := strings.Fields(strings.ReplaceAll(value, ",", " "))
	switch strings.ToLower(name) {
	case "--help", "-h":
		return flag.ErrHelp
	case "--bind":
		config.Bind = list
	case "--join":
		config.Join = list
	case "--dir":
		config.Dir = value
	case "--announce-host":
		config.AnnounceHost = value
	case "--port":
		config.Port, err = parsePositive(value)
	case "--sentinels":
		config.Sentinels, err = parsePositive(value)
	case "--down-after-ms":
		config.DownAfter, err = parseMilliseconds(value)
	case "--lease-ms":
		config.Lease, err = parseMilliseconds(value)
	case "--replace-after-ms":
		config.ReplaceAfter, err = parseMilliseconds(value)
	case "--protected-mode":
		config.ProtectedMode, err = parseEither(value, "yes", "no")
	case "--http-port":
		config.HTTPPort, err = parsePositive(value)
	case "--pprof":
		config.Pprof, err = parseEither(value, "yes", "no")
	case "--log-format":
		config.logJSON, err = parseEither(value, "json", "text")
	default:
		if err := config.setAccess(strings.ToLower(name), value); err != nil {
			return err
		}
	}
	if len(list) == 0 {
		return errors.New("give it a value")
	}
	return err
}

func parseMilliseconds(text string) (time.Duration, error) {
	ms, err := parsePositive(text)
	return time.Duration(ms) * time.Millisecond, err
}

// parseEither reports whether text is the first of two words.
func parseEither(text, first, second string) (bool, error) {
	if !strings.EqualFold(text, first) && !strings.EqualFold(text, second) {
		return false, fmt.Errorf("give %s or %s", first, second)
	}
	return strings.EqualFold(text, first), nil
}

func parsePositive(text string) (int, error) {
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || number < 1 {
		return 0, fmt.Errorf("%.80q is not a number between 1 and 2147483647", text)
	}
	return int(number), nil
}

// sentinelOptions are the parsed command line of a sentinel.
type sentinelOptions struct {
	sentinel.Config
	tlsPort int
	logJSON bool
	warning string
}

func newSentinelOptions() *sentinelOptions {
	return &sentinelOptions{Config: sentinel.Config{
		ProtectedMode: true, ClusterSecret: os.Getenv(trust.SecretVariable), RequirePass: os.Getenv("SLOTKV_SENTINEL_REQUIREPASS"),
	}}
}

func (o *sentinelOptions) setAccess(name, value string) (err error) {
	switch name {
	case "--cluster-secret":
		o.ClusterSecret, o.ClusterSecretFile = value, ""
	case "--cluster-secret-file":
		o.ClusterSecretFile = value
	case "--requirepass":
		o.RequirePass = value
	case "--requirepass-file":
		o.RequirePass, err = trust.ReadSecret(value)
		o.warning = trust.StraySpace(value, trust.Secret(o.RequirePass))
	case "--tls-port":
		o.tlsPort, err = parsePositive(value)
	case "--tls-cert-file":
		o.TLSCertFile = value
	case "--tls-key-file":
		o.TLSKeyFile = value
	case "--tls-ca-cert-file":
		o.TLSCACertFile = value
	case "--tls-auth-clients":
		o.TLSAuthClients = value
	default:
		return errors.New("a sentinel has no such option")
	}
	return err
}

func (o *sentinelOptions) finish() error {
	switch {
	case o.tlsPort != 0 && o.Port != 0:
		return errors.New("a sentinel has one port: give --port or --tls-port")
	case (o.tlsPort != 0) != (o.TLSCertFile != ""):
		return errors.New("--tls-port and --tls-cert-file go together")
	}
	o.Port += o.tlsPort
	return nil
}
