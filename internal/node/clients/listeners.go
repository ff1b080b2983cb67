package clients

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/platform/listen"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

// A listener is one port at one address, or a Unix socket. Without TLS the loop itself accepts from it: a goroutine would
// double the cost of a connection, and on a busy machine add its wait for a core.
type listener struct {
	net.Listener // closed at once unless it is for TLS
	socket       netpoll.Socket
	tls, outside bool
	paused       bool // the poller does not watch it, after a failure

	path   string // of a Unix socket,
	remove func() // which this deletes
}

// Listeners are those that are in use, the main port first.
type Listeners []*listener

// Listen opens the ports that the options name.
func Listen(cfg *config.Config) (all Listeners, err error) {
	for _, p := range []struct {
		port         int
		tls, outside bool
	}{{cfg.Port, false, false}, {cfg.TLSPort, true, false}, {cfg.OutsidePort, cfg.TLSCluster, true}} {
		if p.port == 0 || err != nil {
			continue
		}
		var bound []net.Listener
		bound, err = listen.On(cfg.Bind, p.port, 0)
		for _, b := range bound {
			socket, failure := netpoll.Copy(b)
			if err = errors.Join(err, failure); failure == nil {
				all = append(all, &listener{Listener: b, socket: socket, tls: p.tls, outside: p.outside})
			}
			if failure != nil || !p.tls {
				_ = b.Close()
			}
		}
	}
	if cfg.UnixSocket != "" && err == nil {
		err = all.addUnix(cfg)
	}
	if err = errors.Join(err, all.Tune(cfg.TCPKeepAlive)); err != nil {
		all.Close()
	}
	return all, err
}

func (all *Listeners) addUnix(cfg *config.Config) error {
	bound, remove, err := listen.OnUnix(cfg.UnixSocket, cfg.UnixSocketGroup, cfg.UnixSocketPerm)
	if err != nil {
		return fmt.Errorf("unixsocket %s: %w", cfg.UnixSocket, err)
	}
	defer bound.Close()
	socket, err := netpoll.Copy(bound)
	if err != nil {
		remove()
		return err
	}
	*all = append(*all, &listener{Listener: bound, socket: socket, path: cfg.UnixSocket, remove: remove})
	return nil
}

// Tune applies tcp-keepalive.
func (all Listeners) Tune(keepAlive time.Duration) (err error) {
	for _, l := range all {
		if l.path == "" {
			err = errors.Join(err, l.socket.Tune(keepAlive))
		}
	}
	return err
}

// Host returns the address at which a node with a port listens, unless that is any.
func (all Listeners) Host() string {
	if ip := all[0].Addr().(*net.TCPAddr).IP; !ip.IsUnspecified() {
		return ip.String()
	}
	return ""
}

// Close may be called more than once.
func (all *Listeners) Close() {
	for _, l := range *all {
		if l.remove != nil {
			l.remove()
		}
		l.socket.Close()
		_ = l.Close()
	}
	*all = nil
}
