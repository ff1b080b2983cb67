package helm

import (
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// dnsLag is how old every answer is. So a new name resolves late, and an old one leads to its last address for a while.
const dnsLag = 2 * time.Second

// A dns is the only name server that the pods have.
type dns struct {
	mu      sync.Mutex
	records []record // oldest first
}

type record struct {
	name  string
	ip    netip.Addr // zero once the name is gone
	since time.Time
}

func serveDNS(t *testing.T, ip netip.Addr) *dns {
	d := new(dns)
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip, 53)))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := conn.ReadFromUDP(packet)
			if err != nil {
				return
			}
			if reply, err := d.answer(packet[:n]); err == nil {
				_, _ = conn.WriteToUDP(reply, from) // The pod asks again.
			}
		}
	}()
	return d
}

func (d *dns) answer(packet []byte) ([]byte, error) {
	var m dnsmessage.Message
	if err := m.Unpack(packet); err != nil {
		return nil, err
	}
	m.Response = true
	m.Authoritative = true
	for _, question := range m.Questions {
		switch ip := d.lookup(strings.TrimSuffix(question.Name.String(), ".")); {
		case !ip.IsValid():
			m.RCode = dnsmessage.RCodeNameError
		case question.Type == dnsmessage.TypeA:
			header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: ip.As4()}})
		}
	}
	return m.Pack()
}

func (d *dns) set(name string, ip netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.records = append(d.records, record{name, ip, time.Now()})
}

func (d *dns) lookup(name string) (ip netip.Addr) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.records {
		if r.name == name && time.Since(r.since) >= dnsLag {
			ip = r.ip
		}
	}
	return ip
}
