package sentinel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// maxReport is the most bytes in a report; a longer one is refused. It has room for an in-sync request
// that names every node.
const maxReport = 512 << 10

// A nodeLink is a node's connection. It holds only the newest message of each kind, so a node that does not
// read costs no memory and delays no other.
type nodeLink struct {
	conn      net.Conn
	member    topology.Member // zero until a report has been accepted
	mapUpdate atomic.Pointer[mapUpdate]
	offsets   atomic.Pointer[[]byte]
	survey    atomic.Pointer[[]byte]
	posted    signal
}

// A mapUpdate is one map, encoded once for all links: as a patch, and whole if some link needs that.
type mapUpdate struct {
	version, base uint64
	patch         []byte // from base; nil if there is none
	whole         func() []byte

	settingsVersion uint64
	settings        func() []byte
}

// newMapUpdate takes the last map, which may be nil, and the new one.
func newMapUpdate(last, m *topology.Map) *mapUpdate {
	e := &mapUpdate{version: m.Version, whole: sync.OnceValue(func() []byte { return frame(topology.MsgMap, m) })}
	e.settingsVersion = m.SettingsVersion
	e.settings = sync.OnceValue(func() []byte { return frame(topology.MsgSettings, m.Settings()) })
	if last != nil {
		if patch := topology.Diff(last, m); patch != nil {
			e.base = last.Version
			e.patch = frame(topology.MsgPatch, patch)
		}
	}
	return e
}

// after returns the message for a node that was last sent the given version.
func (e *mapUpdate) after(version uint64) []byte {
	if e.patch != nil && e.base == version {
		return e.patch
	}
	return e.whole()
}

func (l *nodeLink) write(c *client, done <-chan struct{}) {
	var version, settingsVersion uint64 // that were last sent
	for {
		select {
		case <-l.posted:
		case <-done:
			return
		}
		var err error
		if e := l.mapUpdate.Swap(nil); e != nil {
			if e.settingsVersion != settingsVersion {
				err = c.send(e.settings())
			}
			if err == nil {
				err = c.send(e.after(version))
			}
			version, settingsVersion = e.version, e.settingsVersion
		}
		for _, message := range []*[]byte{l.offsets.Swap(nil), l.survey.Swap(nil)} {
			if message != nil && len(*message) > 0 && err == nil {
				err = c.send(*message)
			}
		}
		if err != nil {
			_ = l.conn.Close()
			return
		}
	}
}

// serveNode takes over a connection whose first report has come.
func (s *sentinel) serveNode(c *client, message [][]byte) {
	l := &nodeLink{conn: c.conn, posted: make(signal, 1)}
	done := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() { l.write(c, done) })
	var refusal, err error
	for err == nil {
		refusal = s.acceptReport(l, message)
		if refusal != nil {
			break
		}
		message, err = c.next()
	}
	s.nodes.closed(l)
	close(done)
	if refusal != nil {
		var claim struct{ Addr string }
		_ = json.Unmarshal(message[len(message)-1], &claim) // It only adds to the log's line.
		s.refusals.Log(s.Logger, fmt.Sprintf("the node at %.300q", claim.Addr), c.conn.RemoteAddr().String(), refusal)
		if errors.Is(refusal, planner.ErrRemoved) || errors.Is(refusal, planner.ErrSuperseded) { // It learns from the map that it has no role any more.
			m := s.raft.Map()
			_ = c.send(append(frame(topology.MsgSettings, m.Settings()), frame(topology.MsgMap, m)...))
		}
		_ = c.send(append(s.nodes.surveys.question(), frame(topology.MsgRefused, refusal.Error())...)) // The connection closes either way.
	}
	_ = c.conn.Close()
	writer.Wait()
}

func (s *sentinel) acceptReport(l *nodeLink, message [][]byte) error {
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
	m := s.raft.Map()
	if cluster := s.store.Cluster(); m == nil && cluster != "" {
		m = &topology.Map{Cluster: cluster}
	}
	if own := s.store.Cluster(); report.Cluster != own {
		s.bootstrap.heardOf(own, report.Cluster, "node", report.Addr)
	}
	if err := planner.Admit(m, report); err != nil {
		if errors.Is(err, planner.ErrSuperseded) {
			s.nodes.recordSuperseded(report)
		}
		return err
	}
	return s.nodes.recordReport(l, report)
}
