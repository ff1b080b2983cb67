package sentinel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/slotkv/slotkv/internal/decide"
	"github.com/slotkv/slotkv/internal/topology"
)

// maxReport is the most bytes in a report; a longer one is refused. It has room for a wish that names
// every node.
const maxReport = 512 << 10

// A link is a node's connection. It holds only the newest message of each kind, so a node that does not
// read costs no memory and delays no other.
type link struct {
	conn                   net.Conn
	member                 topology.Member // zero until a report has been accepted
	mapFrame, offsetsFrame atomic.Value    // the []byte that waits to be sent
	posted                 signal
}

func (l *link) post(box *atomic.Value, message []byte) {
	box.Store(message)
	l.posted.raise()
}

func (l *link) write(c *client, done <-chan struct{}) {
	for {
		select {
		case <-l.posted:
		case <-done:
			return
		}
		for _, box := range []*atomic.Value{&l.mapFrame, &l.offsetsFrame} {
			if message, _ := box.Swap([]byte(nil)).([]byte); message != nil && c.send(message) != nil {
				_ = l.conn.Close()
				return
			}
		}
	}
}

// serveNode takes over a connection whose first report has come.
func (s *sentinel) serveNode(c *client, message [][]byte) {
	l, done := &link{conn: c.conn, posted: make(signal, 1)}, make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() { l.write(c, done) })
	var refusal, err error
	for err == nil {
		if refusal = s.takeReport(l, message); refusal != nil {
			break
		}
		message, err = c.next()
	}
	s.nodes.closed(l)
	close(done)
	if refusal != nil {
		var claim struct{ Addr string }
		_ = json.Unmarshal(message[len(message)-1], &claim) // It only adds to the log's line.
		s.refusals.log(s.Logger, fmt.Sprintf("the node at %.300q", claim.Addr), c.conn.RemoteAddr(), refusal)
		if errors.Is(refusal, decide.ErrRemoved) { // It learns from the map that it has no role any more.
			_ = c.send(frame(topology.MsgMap, s.ledger.Map()))
		}
		_ = c.send(frame(topology.MsgRefused, refusal.Error())) // The connection closes either way.
	}
	_ = c.conn.Close()
	writer.Wait()
}

func (s *sentinel) takeReport(l *link, message [][]byte) error {
	if len(message) != 2 || !isCommand(message, topology.MsgReport) || len(message[1]) > maxReport {
		return fmt.Errorf("a node may send only %s, with one argument of at most %d bytes", topology.MsgReport, maxReport)
	}
	report := new(topology.Report)
	if err := json.Unmarshal(message[1], report); err != nil {
		return fmt.Errorf("the report cannot be read: %.200w", err)
	}
	if l.member != (topology.Member{}) && l.member != report.Member {
		return errors.New("a connection speaks for one run of one node")
	}
	m := s.ledger.Map()
	if cluster := s.store.Cluster(); m == nil && cluster != "" {
		m = &topology.Map{Cluster: cluster}
	}
	if err := decide.Admit(m, report); err != nil {
		return err
	}
	s.founder.heardOf(report.Cluster, "node", report.Addr)
	return s.nodes.hear(l, report)
}
