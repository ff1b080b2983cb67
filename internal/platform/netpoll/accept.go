package netpoll

import (
	"errors"
	"net/netip"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// NoSocket is what Accept returns when no connection waits.
const NoSocket Socket = -1

// Accept returns the next connection to a listening socket, and where it comes from.
func (s Socket) Accept() (Socket, netip.AddrPort, error) {
	fd, from, err := accept(s)
	if errors.Is(err, unix.ECONNABORTED) {
		err = unix.EAGAIN
	}
	if err != nil {
		_, err = withoutRetry(0, err)
		return NoSocket, netip.AddrPort{}, err
	}
	return Socket(fd), addrOf(from), nil
}

// LocalAddr returns the address of this end of a connection.
func (s Socket) LocalAddr() netip.AddrPort {
	addr, _ := unix.Getsockname(int(s)) // fails only for a connection that has ended, which the first read reports
	return addrOf(addr)
}

func addrOf(addr unix.Sockaddr) netip.AddrPort {
	switch addr := addr.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(addr.Addr), uint16(addr.Port))
	case *unix.SockaddrInet6:
		ip := netip.AddrFrom16(addr.Addr)
		if addr.ZoneId != 0 {
			ip = ip.WithZone(strconv.Itoa(int(addr.ZoneId)))
		}
		return netip.AddrPortFrom(ip, uint16(addr.Port))
	}
	return netip.AddrPort{}
}

// Tune sets what the connections to a listening socket inherit from it. They send small writes at once. After
// a silence of keepAlive, unless that is 0, they are probed, and ended if no answer comes in as long again.
func (s Socket) Tune(keepAlive time.Duration) error {
	const probes, longest = 3, 32767 // seconds, that Linux takes
	fd, seconds := int(s), int(min(keepAlive/time.Second, longest))
	return errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, keepIdle, max(seconds, 1)),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, max(seconds/probes, 1)),
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, probes),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, min(seconds, 1)),
	)
}
