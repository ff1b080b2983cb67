package importer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/slotkv/slotkv/internal/platform/trust"
)

func (o Options) sourceFiles() trust.Files {
	return trust.Files{CA: o.FromCA, Cert: o.FromCert, Key: o.FromKey}
}

// seed returns the server that From names, and how it and the rest of its cluster are dialled.
func (im *importing) seed() (sourceShard, error) {
	seed, err := parseSource(im.From, im.cluster.Timeout)
	if err != nil {
		return seed, err
	}
	options := &seed.Options
	switch files := im.sourceFiles(); {
	case files != trust.Files{}:
		certs, err := trust.LoadCerts(files, trust.AuthNo)
		if err != nil {
			return seed, fmt.Errorf("the --from-tls flags: %w", err)
		}
		options.Dialer = trust.Credentials{Certs: certs}.Dial
		options.TLSConfig = nil
	case options.TLSConfig != nil && im.cluster.Access.Certs != nil:
		options.Dialer = likeCluster(im.cluster.Access.Certs, options.TLSConfig)
		options.TLSConfig = nil
	}
	return seed, nil
}

// likeCluster dials with the cluster's certificates, and never its secret. A server that the cluster's authority
// does not vouch for is dialled again as the URL alone says.
func likeCluster(certs *trust.Certs, otherwise *tls.Config) func(ctx context.Context, network, addr string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := trust.Credentials{Certs: certs}.Dial(ctx, network, addr)
		if _, unknown := errors.AsType[*tls.CertificateVerificationError](err); !unknown && !errors.As(err, new(trust.Mismatch)) {
			return conn, err
		}
		config := otherwise.Clone()
		config.ServerName, _, _ = net.SplitHostPort(addr)
		return (&tls.Dialer{Config: config}).DialContext(ctx, network, addr)
	}
}
