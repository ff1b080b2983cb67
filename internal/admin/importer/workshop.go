package importer

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// A workshop is an engine of our own, for what a cluster takes from no client: the commands that rebuild
// a value from a file, and those whose keys lie in several slots. It is empty between uses.
type workshop struct {
	engine   *engine.Engine
	replayer *engine.Replayer
	session  *engine.Session
	frame    resp.Writer
	request  [1]engine.Request
}

// admitAll is the host of a workshop.
type admitAll struct{}

func (admitAll) Admit(*engine.Session, engine.Demand) error { return nil }
func (admitAll) Wake(*engine.Session)                       {}
func (admitAll) Published(_, _ []byte)                      {}

func newWorkshop() (*workshop, error) {
	e, err := commands.New(engine.Options{Databases: 1, Host: admitAll{}})
	if err != nil {
		return nil, err
	}
	return &workshop{engine: e, replayer: e.NewReplayer(engine.FromFile, nil), session: e.NewSession(nil)}, nil
}

// apply runs a write.
func (w *workshop) apply(args ...[]byte) error {
	w.frame.Rewind(0)
	w.frame.Bulks(args...)
	_, err := w.replayer.Apply(w.frame.Buf)
	return err
}

// ask runs a command and returns its reply, which is valid until the next.
func (w *workshop) ask(name string, args ...[]byte) []byte {
	w.session.Reply.Rewind(0)
	w.request[0] = engine.Request{Session: w.session, Args: append(append(w.request[0].Args[:0], []byte(name)), args...)}
	w.engine.Prepare(w.request[:])
	w.engine.Execute(&w.request[0])
	return w.session.Reply.Buf
}

// askList is ask for a command that answers with strings.
func (w *workshop) askList(name string, args ...[]byte) ([][]byte, error) {
	reply := w.ask(name, args...)
	if reply[0] == '-' {
		return nil, errors.New(strings.TrimSpace(string(reply[1:])))
	}
	list, _, err := (&resp.Parser{MaxBulk: len(reply)}).Next(reply, nil)
	return list, err
}

// keys returns the keys that a command names, at least one, which are valid until the next ask.
func (w *workshop) keys(args [][]byte) ([][]byte, error) {
	keys, err := w.askList("COMMAND", append([][]byte{[]byte("GETKEYS")}, args...)...)
	if err == nil && len(keys) == 0 {
		err = errors.New("it names no keys")
	}
	if err != nil {
		return nil, fmt.Errorf("the source ran %.40q, which slotkv cannot: %w", args[0], err)
	}
	return keys, nil
}

// take removes a key, and returns its payload, or "" if it has none, and its deadline, or 0.
func (w *workshop) take(key []byte) (payload string, deadline int64) {
	reply := w.ask("PEXPIRETIME", key)
	deadline, _ = resp.ParseInt(reply[1 : len(reply)-len("\r\n")])
	_, payload, _ = strings.Cut(string(w.ask("DUMP", key)), "\r\n")
	w.discard(key)
	return strings.TrimSuffix(payload, "\r\n"), max(deadline, 0)
}

func (w *workshop) discard(key []byte) {
	w.ask("DEL", key)
	for w.engine.Usage().PendingFrees > 0 {
		w.engine.Reclaim()
	}
}

func (w *workshop) has(key []byte) bool { return string(w.ask("EXISTS", key)) == ":1\r\n" }

// tick sets the engine's clock.
func (w *workshop) tick() { w.engine.SetTime(time.Now()) }
