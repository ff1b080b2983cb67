package importer

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/admin/offline"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// A scratchEngine is an engine of our own, for what a cluster takes from no client: the commands that rebuild
// a value from a file, and those whose keys lie in several slots. It is empty between uses, but for the keys of
// other copiers, which own other slots.
type scratchEngine struct {
	*sharedEngine
	replayer *engine.Replayer
	session  *engine.Session
	frame    resp.Writer
	request  [1]engine.Request
}

// maxScratchEngines bounds the addresses that an import reserves, however many shards its source has.
const maxScratchEngines = 8

// A sharedEngine is used under its lock.
type sharedEngine struct {
	sync.Mutex
	engine *engine.Engine
}

// A scratchPool shares some engines among the copiers of an import.
type scratchPool struct {
	engines []*sharedEngine
	taken   int
}

// take must not be called while a copier runs. It makes do with the engines that there are if no other fits.
func (p *scratchPool) take() (*scratchEngine, error) {
	if len(p.engines) < min(maxScratchEngines, runtime.GOMAXPROCS(0)) {
		e, err := commands.New(engine.Options{Databases: 1, Host: offline.AdmitAll{}})
		if err == nil {
			p.engines = append(p.engines, &sharedEngine{engine: e})
		} else if len(p.engines) == 0 {
			return nil, err
		}
	}
	shared := p.engines[p.taken%len(p.engines)]
	p.taken++
	e := shared.engine
	return &scratchEngine{sharedEngine: shared, replayer: e.NewReplayer(engine.FromFile, nil), session: e.NewSession(nil)}, nil
}

func (p *scratchPool) close() {
	for _, shared := range p.engines {
		_ = shared.engine.Close()
	}
	*p = scratchPool{}
}

// apply runs a write.
func (s *scratchEngine) apply(args ...[]byte) error {
	s.frame.Rewind(0)
	s.frame.Bulks(args...)
	s.Lock()
	defer s.Unlock()
	_, err := s.replayer.Apply(s.frame.Buf)
	return err
}

// ask runs a command and returns its reply, which is valid until the next.
func (s *scratchEngine) ask(name string, args ...[]byte) []byte {
	s.session.Reply.Rewind(0)
	s.request[0] = engine.Request{Session: s.session, Args: append(append(s.request[0].Args[:0], []byte(name)), args...)}
	s.Lock()
	defer s.Unlock()
	s.engine.Prepare(s.request[:])
	s.engine.Execute(&s.request[0])
	return s.session.Reply.Buf
}

// askList is ask for a command that answers with strings.
func (s *scratchEngine) askList(name string, args ...[]byte) ([][]byte, error) {
	reply := s.ask(name, args...)
	if reply[0] == '-' {
		return nil, errors.New(strings.TrimSpace(string(reply[1:])))
	}
	list, _, err := (&resp.Parser{MaxBulk: len(reply)}).Next(reply, nil)
	return list, err
}

// keys returns the keys that a command names, at least one, which are valid until the next ask.
func (s *scratchEngine) keys(args [][]byte) ([][]byte, error) {
	keys, err := s.askList("COMMAND", append([][]byte{[]byte("GETKEYS")}, args...)...)
	if err == nil && len(keys) == 0 {
		err = errors.New("it names no keys")
	}
	if err != nil {
		return nil, fmt.Errorf("the source ran %.100q, which slotkv cannot: %w", args[:min(2, len(args))], err)
	}
	return keys, nil
}

// take removes a key, and returns its payload, or "" if it has none, and its deadline, or 0.
func (s *scratchEngine) take(key []byte) (payload string, deadline int64) {
	reply := s.ask("PEXPIRETIME", key)
	deadline, _ = resp.ParseInt(reply[1 : len(reply)-len("\r\n")])
	_, payload, _ = strings.Cut(string(s.ask("DUMP", key)), "\r\n")
	s.discard(key)
	return strings.TrimSuffix(payload, "\r\n"), max(deadline, 0)
}

func (s *scratchEngine) discard(key []byte) {
	s.ask("DEL", key)
	s.Lock()
	defer s.Unlock()
	for s.engine.Usage().PendingFrees > 0 {
		s.engine.Reclaim()
	}
}

func (s *scratchEngine) has(key []byte) bool { return string(s.ask("EXISTS", key)) == ":1\r\n" }

// tick sets the engine's clock.
func (s *scratchEngine) tick() {
	s.Lock()
	defer s.Unlock()
	s.engine.SetTime(time.Now())
}
