package main

import (
	"errors"
	"os"

	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/sentinel"
)

const sentinelAccessUsage = `  --cluster-secret TEXT    what nodes, sentinels and clusterctl must prove; also from
                           --cluster-secret-file PATH or SLOTKV_CLUSTER_SECRET
  --requirepass TEXT       the password of Sentinel clients; also from
                           --requirepass-file PATH or SLOTKV_SENTINEL_REQUIREPASS
  --tls-port N             in place of --port: serve and dial with TLS only
  --tls-cert-file PATH, --tls-key-file PATH, --tls-ca-cert-file PATH
  --tls-auth-clients yes|no|optional
                           whether a client needs a certificate (default: yes)
`

// sentinelOptions are a command line that is being read.
type sentinelOptions struct {
	sentinel.Config
	tlsPort int
	logJSON bool
}

func newSentinelOptions() *sentinelOptions {
	return &sentinelOptions{Config: sentinel.Config{
		ProtectedMode: true, ClusterSecret: os.Getenv(trust.SecretVariable), RequirePass: os.Getenv("SLOTKV_SENTINEL_REQUIREPASS"),
	}}
}

func (o *sentinelOptions) setAccess(name, value string) (err error) {
	switch name {
	case "--cluster-secret":
		o.ClusterSecret = value
	case "--cluster-secret-file":
		o.ClusterSecret, err = trust.ReadSecret(value)
	case "--requirepass":
		o.RequirePass = value
	case "--requirepass-file":
		o.RequirePass, err = trust.ReadSecret(value)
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
