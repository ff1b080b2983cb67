// Package listen opens the listeners that the bind option names, and bounds the connections that have yet to
// show who they are.
package listen

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// On listens on a port at each address. "*" is any IPv4 address and "::*" any IPv6 one. An address
// that starts with "-" is passed over if this host lacks it. A keepAlive of 0 sends no probes.
func On(addrs []string, port int, keepAlive time.Duration) (listeners []net.Listener, err error) {
	config := net.ListenConfig{KeepAlive: keepAlive}
	if keepAlive == 0 {
		config.KeepAlive = -1
	}
	config.SetMultipathTCP(false) // it slows every connection, even one that does not use it
	for _, addr := range addrs {
		addr, optional := strings.CutPrefix(addr, "-")
		host, network := strings.NewReplacer("::*", "::", "*", "0.0.0.0").Replace(addr), "tcp4"
		if ip, _ := netip.ParseAddr(host); ip.Is6() {
			network = "tcp6"
		}
		listener, err := config.Listen(context.Background(), network, net.JoinHostPort(host, strconv.Itoa(port)))
		if err == nil {
			listeners = append(listeners, listener)
		} else if !optional || errors.Is(err, syscall.EADDRINUSE) {
			Close(listeners)
			return nil, err
		}
	}
	if len(listeners) == 0 {
		return nil, fmt.Errorf("this host has none of the addresses %q", addrs)
	}
	return listeners, nil
}

// Close closes listeners.
func Close(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}
