package gossip

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	maxPacket     = 4096 // a longer one is cut short, and so dropped
	packetBacklog = 64   // past it, packets are dropped
)

// A transport gives memberlist the sentinel's one port number: UDP, and streams that share its TCP port.
type transport struct {
	pool    *Pool
	sockets []*net.UDPConn
	packets chan *memberlist.Packet
	streams chan net.Conn
}

func listen(p *Pool) (*transport, error) {
	t := &transport{pool: p, packets: make(chan *memberlist.Packet, packetBacklog), streams: make(chan net.Conn)}
	for _, addr := range p.options.Bound {
		network := "udp6"
		if addr.Addr().Is4() {
			network = "udp4"
		}
		socket, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(addr))
		if err != nil {
			t.close()
			return nil, err
		}
		t.sockets = append(t.sockets, socket)
	}
	return t, nil
}

func (t *transport) close() {
	for _, socket := range t.sockets {
		_ = socket.Close()
	}
}

func (t *transport) receive(socket *net.UDPConn) {
	protected := t.pool.options.ProtectedMode && !t.pool.options.Credentials.HasSecret() // or the key rejects packets from outside the cluster
	for buf := make([]byte, maxPacket); ; {
		n, from, err := socket.ReadFromUDP(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if n == 0 || err != nil || protected && !from.IP.IsLoopback() {
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: slices.Clone(buf[:n]), From: from, Timestamp: time.Now()}:
		default:
		}
	}
}

// WriteTo uses the first socket that has a way to addr.
func (t *transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return time.Time{}, err
	}
	for _, socket := range t.sockets {
		_, err = socket.WriteToUDPAddrPort(packet, to)
		if err == nil {
			break
		}
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	conn, _, err := t.pool.open(context.Background(), addr, Greeting{Purpose: ForGossip}, timeout)
	return conn, err
}

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	return t.WriteTo(packet, to.Addr)
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	return t.DialTimeout(to.Addr, timeout)
}

func (t *transport) FinalAdvertiseAddr(ip string, port int) (net.IP, int, error) {
	return net.ParseIP(ip), port, nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

// Shutdown leaves the sockets to the Pool, which has them before memberlist does.
func (t *transport) Shutdown() error { return nil }

// AddrPort returns a TCP address, with IPv4 in its short form.
func AddrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	both := tcp.AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}
