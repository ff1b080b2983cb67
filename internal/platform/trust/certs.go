package trust

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/platform/records"
)

const (
	// HandshakeTimeout is how long a caller has to finish its handshake; then the connection is closed.
	HandshakeTimeout = 10 * time.Second

	maxPEM     = 4 << 20 // a longer file is refused
	watchEvery = time.Second
)

// ClientAuth is a value of tls-auth-clients.
type ClientAuth string

// Whether a caller needs a certificate. An optional one must be good if it is shown.
const (
	AuthYes      ClientAuth = "yes"
	AuthNo       ClientAuth = "no"
	AuthOptional ClientAuth = "optional"
)

var clientAuths = map[ClientAuth]tls.ClientAuthType{
	AuthYes: tls.RequireAndVerifyClientCert, AuthNo: tls.NoClientCert, AuthOptional: tls.VerifyClientCertIfGiven,
}

// Files are the paths of PEM files. Any may be empty, but a certificate and its key go together.
type Files struct{ Cert, Key, CA string }

// Certs are what was in the Files when they last made sense. Any goroutine may use them.
type Certs struct {
	files   Files
	auth    ClientAuth
	loading sync.Mutex
	current atomic.Pointer[loaded]
}

type loaded struct {
	pem         [3][]byte // of the certificate, key and authorities
	own         []tls.Certificate
	authorities *x509.CertPool // nil without a CA file
}

// LoadCerts reads the files.
func LoadCerts(files Files, auth ClientAuth) (*Certs, error) {
	if _, known := clientAuths[auth]; !known {
		return nil, errors.New("tls-auth-clients must be yes, no or optional")
	}
	if (files.Cert == "") != (files.Key == "") {
		return nil, errors.New("tls-cert-file and tls-key-file go together")
	}
	c := &Certs{files: files, auth: auth}
	c.current.Store(new(loaded))
	_, err := c.Reload()
	return c, err
}

// Reload reads the files again, for the connections to come. After an error, what was in force stays so.
func (c *Certs) Reload() (changed bool, err error) {
	c.loading.Lock()
	defer c.loading.Unlock()
	next := new(loaded)
	for i, path := range []string{c.files.Cert, c.files.Key, c.files.CA} {
		if path == "" {
			continue
		}
		next.pem[i], err = readUpTo(path, maxPEM+1)
		if err != nil {
			return false, err
		}
		if size := len(next.pem[i]); size == 0 || size > maxPEM {
			return false, fmt.Errorf("%s must have between 1 and %d bytes", path, maxPEM)
		}
	}
	if slices.EqualFunc(next.pem[:], c.current.Load().pem[:], bytes.Equal) {
		return false, nil
	}
	if err := next.parse(c.files); err != nil {
		return false, err
	}
	c.current.Store(next)
	return true, nil
}

func (l *loaded) parse(files Files) error {
	if files.Cert != "" {
		pair, err := tls.X509KeyPair(l.pem[0], l.pem[1])
		if err != nil {
			return fmt.Errorf("%s and %s: %w", files.Cert, files.Key, err)
		}
		if now := time.Now(); now.Before(pair.Leaf.NotBefore) || now.After(pair.Leaf.NotAfter) {
			return fmt.Errorf("%s is valid only from %s to %s", files.Cert, pair.Leaf.NotBefore, pair.Leaf.NotAfter)
		}
		l.own = []tls.Certificate{pair}
	}
	if files.CA != "" {
		l.authorities = x509.NewCertPool()
		if !l.authorities.AppendCertsFromPEM(l.pem[2]) {
			return fmt.Errorf("%s holds no certificate in PEM", files.CA)
		}
	}
	return nil
}

// Watch reloads the files as they change, until ctx ends.
func (c *Certs) Watch(ctx context.Context, log *slog.Logger) {
	watch(ctx, c.Reload, func() { log.Info("the TLS certificates have been reloaded") },
		func(err error) {
			log.Warn("cannot reload the TLS certificates; the old ones stay in force", "error", err)
		})
}

// Accept is the callee's side of a handshake. It closes conn if that fails.
func (c *Certs) Accept(ctx context.Context, conn net.Conn) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	l := c.current.Load()
	return shakeHands(ctx, tls.Server(records.Transport(conn), &tls.Config{
		MinVersion: tls.VersionTLS12, Certificates: l.own, ClientCAs: l.authorities, ClientAuth: clientAuths[c.auth],
		SessionTicketsDisabled: true,
	}))
}

// connect is the caller's side. Peers change their addresses, so as in Redis any certificate from the
// CA file's authorities will do. Without that file, the system's authorities must vouch for the host.
func (c *Certs) connect(ctx context.Context, conn net.Conn, host string) (net.Conn, error) {
	l := c.current.Load()
	config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: l.own, ServerName: host}
	if l.authorities != nil {
		config.InsecureSkipVerify, config.VerifyConnection = true, l.verifyChain
	}
	return shakeHands(ctx, tls.Client(records.Transport(conn), config))
}

func (l *loaded) verifyChain(state tls.ConnectionState) error {
	options := x509.VerifyOptions{Roots: l.authorities, Intermediates: x509.NewCertPool()}
	for _, intermediate := range state.PeerCertificates[1:] { // a handshake has failed by now if there is none at all
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return Mismatch("tls-ca-cert-file does not vouch for the server: " + err.Error())
	}
	return nil
}

func shakeHands(ctx context.Context, conn *tls.Conn) (net.Conn, error) {
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = conn.NetConn().Close()
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return conn, nil
}
