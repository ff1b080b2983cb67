package harness

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/platform/trust"
)

// Security is an authority with one certificate, a secret and a password.
type Security struct {
	trust.Files
	Secret, Password string

	t         testing.TB
	authority *x509.Certificate
	signer    ed25519.PrivateKey
}

// NewSecurity makes all of them anew.
func NewSecurity(t testing.TB) *Security {
	dir := t.TempDir()
	s := &Security{t: t, Secret: rand.Text(), Password: rand.Text(), Files: trust.Files{
		Cert: filepath.Join(dir, "own.crt"), Key: filepath.Join(dir, "own.key"), CA: filepath.Join(dir, "ca.crt"),
	}}
	s.authority, s.signer = s.sign(s.CA, &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	s.Issue("first")
	return s
}

// Issue replaces the certificate and its key.
func (s *Security) Issue(name string) {
	_, key := s.sign(s.Cert, &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{"localhost"}})
	der, err := x509.MarshalPKCS8PrivateKey(key)
	Must(s.t, err)
	s.write(s.Key, "PRIVATE KEY", der)
}

func (s *Security) sign(path string, template *x509.Certificate) (*x509.Certificate, ed25519.PrivateKey) {
	public, key, err := ed25519.GenerateKey(nil)
	Must(s.t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	parent, signer := s.authority, s.signer
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	Must(s.t, err)
	s.write(path, "CERTIFICATE", der)
	signed, err := x509.ParseCertificate(der)
	Must(s.t, err)
	return signed, key
}

func (s *Security) write(path, kind string, der []byte) {
	Must(s.t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
}

// Flags are the options that nodes, sentinels and clusterctl share. A nil Security has none.
func (s *Security) Flags() []string {
	if s == nil {
		return nil
	}
	return []string{"--cluster-secret", s.Secret, "--tls-cert-file", s.Cert, "--tls-key-file", s.Key, "--tls-ca-cert-file", s.CA}
}

// NodeFlags are the options of a node of a cluster.
func (s *Security) NodeFlags() []string {
	if s == nil {
		return nil
	}
	return append(s.Flags(), "--port", "0", "--tls-cluster", "yes", "--requirepass", s.Password)
}

func (s *Security) credentials(secret string) trust.Credentials {
	certs, err := trust.LoadCerts(s.Files, trust.AuthNo)
	Must(s.t, err)
	return trust.Credentials{Certs: certs, Secret: trust.Secret(secret)}
}

// Application returns the options of a client that has the certificate and the password.
func (s *Security) Application() redis.Options {
	if s == nil {
		return redis.Options{}
	}
	return redis.Options{Dialer: s.credentials("").Dial, Password: s.Password}
}

// Operator returns the options of a client that has the certificate and the secret.
func (s *Security) Operator() redis.Options {
	if s == nil {
		return redis.Options{}
	}
	return redis.Options{Dialer: s.credentials(s.Secret).Dial}
}
