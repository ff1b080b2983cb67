package trust

import (
	"context"
	"net"
)

// Credentials are what a process shows to those whom it dials. The zero value is plain TCP.
type Credentials struct {
	Secret Keyring // may be nil
	Certs  *Certs  // nil without TLS
}

// All makes a Keyring of the credentials.
func (c Credentials) All() []Secret {
	if c.Secret == nil {
		return nil
	}
	return c.Secret.All()
}

// HasSecret reports whether there is one. That never changes.
func (c Credentials) HasSecret() bool { return len(c.All()) > 0 }

// Dial connects, and does what Introduce does.
func (c Credentials) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return c.Introduce(ctx, conn, addr)
}

// Introduce starts TLS and proves the secret on a new connection to addr. It closes conn if that fails
// or ctx ends first.
func (c Credentials) Introduce(ctx context.Context, conn net.Conn, addr string) (secured net.Conn, err error) {
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	secured = conn
	if c.Certs != nil {
		host, _, _ := net.SplitHostPort(addr)
		secured, err = c.Certs.connect(ctx, conn, host)
	}
	if err == nil && c.HasSecret() {
		err = c.All()[0].Prove(secured)
	}
	if !keep() {
		return nil, ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secured, nil
}
