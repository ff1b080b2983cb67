package config

import (
	"errors"
	"math"

	"github.com/slotkv/slotkv/internal/platform/trust"
)

// TLS are the options that say which connections are encrypted.
type TLS struct {
	TLSPort                    int
	TLSFiles                   trust.Files
	TLSAuthClients             trust.ClientAuth
	TLSReplication, TLSCluster bool
}

func (c *TLS) tlsOptions() table {
	return table{
		{"tls-port", "0", atStart, integer(&c.TLSPort, 0, math.MaxUint16), "The port for TLS; 0 for none."},
		{"tls-cert-file", "", perNode, text(&c.TLSFiles.Cert, "a path", nil),
			"The node's certificate, as a server and as a client. `CONFIG SET` takes only the same path, and reads the three files again."},
		{"tls-key-file", "", perNode, text(&c.TLSFiles.Key, "a path", nil), "Its key, without a passphrase."},
		{"tls-ca-cert-file", "", perNode, text(&c.TLSFiles.CA, "a path", nil), "The authorities that vouch for clients and peers."},
		{"tls-auth-clients", "yes", atStart, oneOf(&c.TLSAuthClients, trust.AuthYes, trust.AuthNo, trust.AuthOptional),
			"Whether a client needs a certificate."},
		{"tls-replication", "no", atStart, boolean(&c.TLSReplication), "Reach the primary of `replicaof` with TLS."},
		{"tls-cluster", "no", atStart, boolean(&c.TLSCluster),
			"Announce `tls-port`, reach nodes and sentinels with TLS, and use it on `outside-port`. Needs `port 0`."},
	}
}

// DialsTLS reports whether the node's own connections use TLS.
func (c *TLS) DialsTLS() bool { return c.TLSCluster || c.TLSReplication }

// PeerPort returns the port at which other nodes reach this one.
func (c *Config) PeerPort() int {
	if c.Port == 0 || c.TLSPort != 0 && c.DialsTLS() {
		return c.TLSPort
	}
	return c.Port
}

// checkTLS sees to it that a cluster has one kind of port, since a redirection does not say which it names.
func (c *Config) checkTLS() error {
	switch {
	case c.Port == 0 && c.TLSPort == 0 && c.UnixSocket == "":
		return errors.New("port 0 needs tls-port or unixsocket")
	case c.Port == 0 && c.TLSPort == 0 && len(c.Join) > 0:
		return errors.New("with join, port 0 needs tls-port: other nodes cannot reach a Unix socket")
	case c.TLSPort != 0 && (c.TLSPort == c.Port || c.TLSPort == c.OutsidePort):
		return errors.New("tls-port must differ from port and outside-port")
	case c.TLSCluster && c.Port != 0:
		return errors.New("tls-cluster needs tls-port and port 0: a client without TLS would be redirected to ports with it")
	case !c.TLSCluster && len(c.Join) > 0 && (c.TLSPort != 0 || c.TLSReplication):
		return errors.New("with join, TLS needs tls-cluster yes: a client with TLS would be redirected to ports without it")
	case c.TLSPort != 0 && c.TLSFiles.Cert == "":
		return errors.New("tls-port needs tls-cert-file and tls-key-file")
	case c.TLSFiles.CA == "" && (c.DialsTLS() || c.TLSPort != 0 && c.TLSAuthClients != trust.AuthNo):
		return errors.New("tls-ca-cert-file is needed for tls-cluster, tls-replication and tls-auth-clients")
	}
	return nil
}
