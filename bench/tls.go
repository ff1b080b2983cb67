package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// secured starts a server that also speaks TLS, with a new certificate, and has its loads use that.
func (s *stage) secured(program string) *server {
	public, key, err := ed25519.GenerateKey(nil)
	s.ok(err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	s.ok(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	s.ok(err)
	both := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	file, port := filepath.Join(s.folder(), "own.pem"), s.freePort()
	if s.err == nil {
		s.ok(os.WriteFile(file, both, 0o600))
	}
	p := s.node(program, "--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file, "--tls-ca-cert-file", file, "--tls-auth-clients", "no")
	p.tlsAddr = "127.0.0.1:" + port
	p.tls = &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13}
	p.tls.RootCAs.AppendCertsFromPEM(both)
	return p
}

// runTLS is run with a goroutine for each client, as crypto/tls needs. It calls ready after the handshakes.
func (l load) runTLS(addr string, config *tls.Config, ready func(), enough func(elapsed time.Duration) bool) (o outcome, err error) {
	conns := make([]*tls.Conn, 0, l.clients)
	defer func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}()
	for range l.clients {
		conn, err := tls.Dial("tcp", addr, config)
		if err != nil {
			return o, err
		}
		conns = append(conns, conn)
	}
	ready()
	var group sync.WaitGroup
	tapes, failures, began := make([]tape, l.clients), make([]error, l.clients), time.Now()
	for i, conn := range conns {
		group.Go(func() {
			request, renumber, buf := bytes.Repeat(l.frame(), l.pipeline), l.numberer(), make([]byte, 16<<10)
			for failures[i] == nil && !enough(time.Since(began)) && renumber(request) {
				sentAt := time.Now()
				failures[i] = errors.Join(conn.SetDeadline(sentAt.Add(stall)), exchange(conn, request, l.pipeline, buf))
				tapes[i].add(time.Since(sentAt))
			}
		})
	}
	group.Wait()
	return l.outcome(began, slices.Concat(tapes...)), errors.Join(failures...)
}
