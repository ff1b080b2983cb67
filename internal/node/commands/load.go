package commands

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/pkg/slots"
)

// reportedSlow is how many of the latest slow commands a report of the load has.
const reportedSlow = 32

func (h *diagnostics) loadCommand() engine.HostCommand {
	return engine.HostCommand{Name: topology.CmdLoad, Arity: -1, Flags: engine.Admin | anytime, Run: h.load,
		Syntax: "[start next-slow]", Summary: "For clusterctl: reports the load of slots, hot and big keys, and slow commands."}
}

// SLOTKV.LOAD [start next-slow]
func (h *diagnostics) load(s *engine.Session, args [][]byte) error {
	born := h.engine.Born()
	report := topology.LoadReport{Start: born.UnixNano(), Age: time.Since(born), NextSlow: h.slow.nextID}
	var firstSlow int64
	if len(args) > 1 {
		start, startOK := resp.ParseInt(args[1])
		next, nextOK := resp.ParseInt(args[len(args)-1])
		if len(args) != 3 || !startOK || !nextOK {
			return engine.ErrSyntax
		}
		firstSlow = choose(start == report.Start, next, 0)
	}
	report.Slots = make(topology.SlotRecords, 0, h.recordsSize+h.recordsSize/8) // growing it would take longer than filling it
	for load := range h.engine.SlotLoads(slots.Full()) {
		if load.Total != (engine.Traffic{}) || load.Keys > 0 {
			report.Slots = report.Slots.Append(topology.SlotRecord{Slot: load.Slot, Traffic: topology.Traffic(load.Total), Keys: load.Keys, Memory: load.Memory})
		}
	}
	h.recordsSize = len(report.Slots)
	user := clients.Of(s).User
	for _, key := range h.engine.HottestKeys() {
		if mayKnow(user, key.Key) {
			report.HotKeys = append(report.HotKeys, topology.HotKey{KeyName: nameOf(key.Key), Serial: key.Serial, Traffic: topology.Traffic(key.Traffic)})
		}
	}
	biggest, searching := h.engine.BiggestKeys()
	report.Searching = searching
	for _, big := range biggest {
		if key := (engine.Key{DB: big.DB, Slot: big.Slot, Name: []byte(big.Name), Length: big.Length}); mayKnow(user, key) {
			report.BigKeys = append(report.BigKeys, topology.BigKey{KeyName: nameOf(key), Type: big.Type, Memory: big.Memory})
		}
	}
	if h.mayReadSlowLog(user) {
		report.Slow = slowSince(h.slow.calls, firstSlow)
	}
	text, err := json.Marshal(report)
	if err != nil {
		return engine.Errorf("ERR %v", err)
	}
	s.Reply.Bulk(text)
	return nil
}

// isSampling reports whether a call is one of the readings that a console takes every few seconds. In a log or
// a monitor, they would crowd out what is looked for. The name of a connection hides no other command.
func isSampling(s *engine.Session, args [][]byte) bool {
	if engine.Is(args[0], topology.CmdLoad) {
		return true
	}
	c := clients.Of(s)
	return c != nil && c.Name == topology.SamplerName &&
		(engine.Is(args[0], "info") || len(args) == 2 && engine.Is(args[0], "latency") && engine.Is(args[1], "histogram"))
}

func nameOf(key engine.Key) topology.KeyName {
	return topology.KeyName{DB: key.DB, Slot: key.Slot, Name: key.Name, Length: key.Length}
}

// mayKnow reports whether a user may be told the name of a key or channel. A connection without one may be told all.
func mayKnow(user *acl.User, key engine.Key) bool {
	whole := len(key.Name) == key.Length
	switch {
	case user == nil || user.Unrestricted():
		return true
	case key.Channel:
		return whole && user.MayListen(string(key.Name), false)
	}
	return user.MayRead(key.DB, key.Name, whole)
}

// mayReadSlowLog reports whether a user has SLOWLOG GET, and the right to every key that its entries may name.
func (h *diagnostics) mayReadSlowLog(user *acl.User) bool {
	if user == nil || user.Unrestricted() {
		return true
	}
	request, err := h.engine.Access(0, [][]byte{[]byte("slowlog"), []byte("get")})
	if err != nil {
		return false
	}
	request.AnyKey, request.AllDBs = true, h.engine.Selectable()
	return user.Check(request).Reason == acl.Allowed
}

func slowSince(calls []loggedCall, first int64) (slow []topology.SlowCommand) {
	for _, call := range slices.Backward(latest(calls, reportedSlow)) {
		if call.id < first {
			break
		}
		command := topology.SlowCommand{At: call.at, Took: time.Duration(call.amount) * time.Microsecond, Client: call.addr, Name: []byte(call.name)}
		for _, arg := range call.args {
			command.Args = append(command.Args, []byte(arg))
		}
		slow = append(slow, command)
	}
	return slow
}
