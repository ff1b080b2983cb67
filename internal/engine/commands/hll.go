package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/hll"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/limits"
)

const (
	errNotHLL     engine.Error = "WRONGTYPE Key is not a valid HyperLogLog string value."
	errCorruptHLL engine.Error = "INVALIDOBJ Corrupted HLL object detected"
)

// hllWriter has the commands that change a HyperLogLog, and the editor that they reuse.
type hllWriter struct{ editor hll.Editor }

func hllCommands() []engine.Command {
	const adds, each = engine.Write | engine.DenyOOM, "O(1) for each key"
	w, all := new(hllWriter), engine.KeyRange(1, -1)
	return []engine.Command{
		{Name: "pfadd", Arity: -2, Flags: adds | engine.Fast, Keys: engine.KeyAt(1).Use(engine.RW | engine.Insert),
			ACL: engine.HyperLogLog, Run: w.pfadd,
			Doc: doc("key [element [element ...]]", "Adds elements to a HyperLogLog.", "O(1) for each element")},
		{Name: "pfcount", Arity: -2, Flags: engine.ReadOnly | engine.Replayable, Keys: all.Use(engine.RW | engine.Access),
			ACL: engine.HyperLogLog, Run: pfcount,
			Doc: doc("key [key ...]", "Estimates the number of distinct elements in HyperLogLogs, with a standard error of 0.81%.", each)},
		{Name: "pfmerge", Arity: -2, Flags: adds, Keys: all.Use(engine.RW|engine.Access|engine.Insert, engine.RO|engine.Access),
			ACL: engine.HyperLogLog, Run: w.pfmerge,
			Doc: doc("destination [source [source ...]]", "Adds the elements of HyperLogLogs to another.", each)},
	}
}

func findHLL(c *engine.Call, i int) (keyspace.Entry, error) {
	e, err := c.Find(i, keyspace.String)
	if err == nil && e.Exists() && !hll.Is(e.Payload()) {
		err = errNotHLL
	}
	return e, err
}

// begin uses the default limit for a command from a log. Clients see the bytes, so a copy must get the
// same ones whatever its own limit.
func (w *hllWriter) begin(c *engine.Call, e *keyspace.Entry) bool {
	if c.Replaying() {
		return w.editor.Begin(e, limits.DefaultHLLSparseBytes)
	}
	return w.editor.Begin(e, c.Limits.HLLSparseBytes)
}

func (w *hllWriter) commit(c *engine.Call) {
	e := w.editor.Commit()
	c.Changed(e, stringEvent("pfadd"))
	if w.editor.Unusual {
		c.LogAs("SET", e.Key, e.Payload(), []byte("KEEPTTL"))
	}
}

// PFADD key [element ...]
func (w *hllWriter) pfadd(c *engine.Call) error {
	e, err := findHLL(c, 1)
	if err != nil {
		return err
	}
	sound := w.begin(c, &e)
	for _, element := range c.Args[2:] {
		sound = sound && w.editor.Add(element)
	}
	if !sound {
		return errCorruptHLL
	}
	c.Reply.Flag(w.editor.Changed)
	if w.editor.Changed {
		w.commit(c)
	}
	return nil
}

// PFMERGE destination [source ...]
func (w *hllWriter) pfmerge(c *engine.Call) error {
	var union hll.Registers
	anyDense, err := uniteHLLs(c, &union)
	if err != nil {
		return err
	}
	e := c.Peek(1)
	if !w.begin(c, &e) || anyDense && !w.editor.MakeDense() || !w.editor.Merge(&union) {
		return errCorruptHLL
	}
	w.commit(c)
	c.Reply.OK()
	return nil
}

// uniteHLLs merges the values of all arguments.
func uniteHLLs(c *engine.Call, union *hll.Registers) (anyDense bool, err error) {
	for i := 1; i < len(c.Args); i++ {
		switch e, err := findHLL(c, i); {
		case err != nil:
			return false, err
		case !e.Exists():
		case !union.Merge(e.Payload()):
			return false, errCorruptHLL
		default:
			anyDense = anyDense || hll.IsDense(e.Payload())
		}
	}
	return anyDense, nil
}

// PFCOUNT key [key ...]
func pfcount(c *engine.Call) error {
	if len(c.Args) > 2 {
		var union hll.Registers
		_, err := uniteHLLs(c, &union)
		c.Reply.Int(union.Count())
		return err
	}
	e, err := findHLL(c, 1)
	if err != nil || !e.Exists() {
		c.Reply.Int(0)
		return err
	}
	if count, fresh := hll.Cached(e.Payload()); fresh {
		c.Reply.Int(count)
		return nil
	}
	return recountHLL(c, &e)
}

// recountHLL keeps the count in the value where it may, which is a change to log.
func recountHLL(c *engine.Call, e *keyspace.Entry) error {
	var registers hll.Registers
	if !registers.Merge(e.Payload()) {
		return errCorruptHLL
	}
	count := registers.Count()
	c.Reply.Int(count)
	if e.Changeable() {
		hll.Cache(e, count)
		c.Changed(e, engine.Event{})
	}
	return nil
}
