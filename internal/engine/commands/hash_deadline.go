package commands

import (
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// What the commands on deadlines answer for each field.
const (
	noSuchField  = -2
	fieldUntimed = -1
	fieldRefused = 0
	fieldChanged = 1
	fieldDeleted = 2
)

func fieldDeadlineCommands() []engine.Command {
	const (
		writes, reads = engine.Write | engine.Fast, engine.ReadOnly | engine.Fast
		fields, each  = " FIELDS count field [field ...]", "O(1) for each field"
		conditions    = " [NX | XX | GT | LT]" + fields
		times         = "EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds"
	)
	key := engine.KeyAt(1)
	updated := key.Use(engine.RW | engine.Update)
	return []engine.Command{
		{Name: "hexpire", Arity: -6, Flags: writes, Keys: updated, Member: 5, ACL: engine.Hash, Run: inSeconds.hexpire,
			Doc: doc("key seconds"+conditions, "Gives fields a time to live.", each)},
		{Name: "hpexpire", Arity: -6, Flags: writes, Keys: updated, Member: 5, ACL: engine.Hash, Run: inMilliseconds.hexpire,
			Doc: doc("key milliseconds"+conditions, "Is HEXPIRE in milliseconds.", each)},
		{Name: "hexpireat", Arity: -6, Flags: writes, Keys: updated, Member: 5, ACL: engine.Hash, Run: atSeconds.hexpire,
			Doc: doc("key unix-seconds"+conditions, "Gives fields a deadline.", each)},
		{Name: "hpexpireat", Arity: -6, Flags: writes, Keys: updated, Member: 5, ACL: engine.Hash, Run: atMilliseconds.hexpire,
			Doc: doc("key unix-milliseconds"+conditions, "Is HEXPIREAT in milliseconds.", each)},
		{Name: "hpersist", Arity: -5, Flags: writes, Keys: updated, Member: 4, ACL: engine.Hash, Run: hpersist,
			Doc: doc("key"+fields, "Removes the deadlines of fields.", each)},
		{Name: "httl", Arity: -5, Flags: reads, Keys: key, Member: 4, ACL: engine.Hash, Run: inSeconds.httl,
			Doc: doc("key"+fields, "Returns the seconds that each field has left: -1 if it has no deadline, -2 if it is missing.", each)},
		{Name: "hpttl", Arity: -5, Flags: reads, Keys: key, Member: 4, ACL: engine.Hash, Run: inMilliseconds.httl,
			Doc: doc("key"+fields, "Is HTTL in milliseconds.", each)},
		{Name: "hexpiretime", Arity: -5, Flags: reads, Keys: key, Member: 4, ACL: engine.Hash, Run: atSeconds.httl,
			Doc: doc("key"+fields, "Returns each field's deadline in Unix seconds: -1 if it has none, -2 if it is missing.", each)},
		{Name: "hpexpiretime", Arity: -5, Flags: reads, Keys: key, Member: 4, ACL: engine.Hash, Run: atMilliseconds.httl,
			Doc: doc("key"+fields, "Is HEXPIRETIME in milliseconds.", each)},
		{Name: "hgetex", Arity: -5, Flags: writes, Keys: key, Member: 6, ACL: engine.Hash, Run: hgetex,
			Doc: doc("key ["+times+" | PERSIST]"+fields, "Returns the values of fields, and changes their deadlines.", each)},
		{Name: "hsetex", Arity: -6, Flags: writes | engine.DenyOOM, Keys: key.Use(engine.RW | engine.Insert), Member: 6, ACL: engine.Hash, Run: hsetex,
			Doc: doc("key [NX | XX] [FNX | FXX] ["+times+" | KEEPTTL] FIELDS count field value [field value ...]",
				"Sets fields with a deadline: all, or none. NX and XX ask about the key, FNX and FXX about the fields.", each)},
		{Name: "hgetdel", Arity: -5, Flags: writes, Keys: key.Use(engine.RW | engine.Access | engine.Delete), Member: 4, ACL: engine.Hash, Run: hgetdel,
			Doc: doc("key"+fields, "Returns the values of fields, and removes them.", each)},
		{Name: rdb.FieldsCommand, Arity: -5, Flags: engine.Write | engine.DenyOOM | engine.LogOnly, Keys: key, ACL: engine.Hash, Run: loadFields},
	}
}

// clearDeadFields is the rare part of findHash. It takes the entry by value, which keeps the common one off the heap.
func clearDeadFields(c *engine.Call, e keyspace.Entry, fields [][]byte, every int) keyspace.Entry {
	if e.Changeable() {
		c.ReapFields(&e)
		expireFields(c, &e, fields, every)
	}
	return e
}

// expireFields removes those of some fields that are dead.
func expireFields(c *engine.Call, e *keyspace.Entry, fields [][]byte, every int) {
	hash, gone := dict.Of(e), [][]byte{e.Key}
	for i := 0; i < len(fields); i += every {
		if hash.IsDead(fields[i]) {
			hash.Remove(fields[i])
			gone = append(gone, fields[i])
		}
	}
	fieldsExpired(c, e, gone)
}

// fieldsExpired takes the key, and the fields that have been removed for their deadline.
func fieldsExpired(c *engine.Call, e *keyspace.Entry, gone [][]byte) {
	if len(gone) == 1 {
		return
	}
	if dict.Of(e).Len() == 0 {
		e.Delete()
	}
	c.FieldsExpired(e, gone)
}

// logFields logs "command key [option] [deadline] FIELDS count args...".
func logFields(c *engine.Call, command, option string, deadline int64, count int, args [][]byte) {
	if !c.Logging() {
		return
	}
	head, n := [5][]byte{c.Args[1]}, 1 // append would move them all to the heap
	if option != "" {
		head[n] = []byte(option)
		n++
	}
	if deadline >= 0 {
		head[n] = strconv.AppendInt(make([]byte, 0, 20), deadline, 10)
		n++
	}
	head[n] = []byte("FIELDS")
	head[n+1] = strconv.AppendInt(make([]byte, 0, 20), int64(count), 10)
	c.LogJoined(command, head[:n+2], args)
}

// A retiming gives one deadline, or none, to some fields of a hash.
type retiming struct {
	deadline int64
	passed   bool
}

func retimeTo(c *engine.Call, deadline int64) retiming {
	return retiming{deadline, deadline != keyspace.NoDeadline && c.Passed(deadline)}
}

// apply changes a field that is there.
func (r retiming) apply(hash dict.Dict, field []byte) (outcome int64) {
	if r.passed {
		hash.Remove(field)
		return fieldDeleted
	}
	hash.SetDeadline(field, r.deadline)
	return fieldChanged
}

// finish follows the last apply, with the fields that have changed.
func (r retiming) finish(c *engine.Call, e *keyspace.Entry, changed [][]byte) {
	switch {
	case len(changed) == 0:
	case r.passed:
		fieldsExpired(c, e, append([][]byte{e.Key}, changed...))
	case r.deadline == keyspace.NoDeadline:
		c.Changed(e, hashEvent("hpersist"))
		logFields(c, "HPERSIST", "", r.deadline, len(changed), changed)
	default:
		c.Changed(e, hashEvent("hexpire"))
		logFields(c, "HPEXPIREAT", "", r.deadline, len(changed), changed)
	}
}

// HEXPIRE key seconds [NX | XX | GT | LT] FIELDS count field [field ...], and likewise HPEXPIRE, HEXPIREAT and HPEXPIREAT
func (u *timeUnit) hexpire(c *engine.Call) error {
	var conditions expireConditions
	fields, err := parseFields(c.Args[3:], 1, func(options [][]byte) (err error) {
		conditions, err = parseExpireConditions(options)
		return err
	})
	if err != nil {
		return err
	}
	deadline, err := u.parse(c, c.Args[2], 0)
	if err != nil {
		return err
	}
	e, err := findHash(c, fields, 1)
	if err != nil {
		return err
	}
	hash, r, changed := dict.Of(&e), retimeTo(c, deadline), make([][]byte, 0, 4)
	c.Reply.Array(len(fields))
	for _, field := range fields {
		switch _, current, found := hash.Field(field); {
		case !found:
			c.Reply.Int(noSuchField)
		case !conditions.allow(current, deadline):
			c.Reply.Int(fieldRefused)
		default:
			c.Reply.Int(r.apply(hash, field))
			changed = append(changed, field)
		}
	}
	r.finish(c, &e, changed)
	return nil
}

// HPERSIST key FIELDS count field [field ...]
func hpersist(c *engine.Call) error {
	fields, err := parseOnlyFields(c, errFieldCount)
	if err != nil {
		return err
	}
	e, err := findHash(c, fields, 1)
	if err != nil {
		return err
	}
	hash, r, changed := dict.Of(&e), retimeTo(c, keyspace.NoDeadline), make([][]byte, 0, 4)
	c.Reply.Array(len(fields))
	for _, field := range fields {
		switch _, current, found := hash.Field(field); {
		case !found:
			c.Reply.Int(noSuchField)
		case current == keyspace.NoDeadline:
			c.Reply.Int(fieldUntimed)
		default:
			c.Reply.Int(r.apply(hash, field))
			changed = append(changed, field)
		}
	}
	r.finish(c, &e, changed)
	return nil
}

// HTTL key FIELDS count field [field ...], and likewise HPTTL, HEXPIRETIME and HPEXPIRETIME
func (u *timeUnit) httl(c *engine.Call) error {
	fields, err := parseOnlyFields(c, engine.ErrSyntax)
	if err != nil {
		return err
	}
	e, err := findHash(c, nil, 1)
	if err != nil {
		return err
	}
	c.Reply.Array(len(fields))
	for _, field := range fields {
		switch _, deadline, found := dict.Of(&e).Field(field); {
		case !found:
			c.Reply.Int(noSuchField)
		case deadline == keyspace.NoDeadline:
			c.Reply.Int(fieldUntimed)
		default:
			c.Reply.Int(u.express(c, deadline))
		}
	}
	return nil
}

// HGETEX key [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | PERSIST] FIELDS count field [field ...]
func hgetex(c *engine.Call) error {
	var o fieldOptions
	fields, err := parseFields(c.Args[2:], 1, func(options [][]byte) error { return o.parse(c, options, false) })
	if err != nil {
		return err
	}
	e, err := findHash(c, fields, 1)
	if err != nil {
		return err
	}
	deadline, err := o.deadline(c)
	if err != nil {
		return err
	}
	c.CountRead(&e)
	hash, r, changed := dict.Of(&e), retimeTo(c, deadline), make([][]byte, 0, 4)
	if !r.passed && repeatsTooMuch(hash, fields) {
		return engine.ErrLongReply
	}
	c.Reply.Array(len(fields))
	for _, field := range fields {
		value, current, found := hash.Field(field)
		if !found {
			c.Reply.Null()
			continue
		}
		c.Reply.Bulk(value)
		if o.unit != nil || o.untimed && current != keyspace.NoDeadline {
			r.apply(hash, field)
			changed = append(changed, field)
		}
	}
	r.finish(c, &e, changed)
	return nil
}

// repeatsTooMuch reports whether the values of some fields would make too long a reply. A write must know that beforehand.
func repeatsTooMuch(hash dict.Dict, fields [][]byte) bool {
	if len(fields) == 1 {
		return false
	}
	size := 0
	for _, field := range fields {
		value, _ := hash.Get(field)
		size += len(value)
	}
	return size > engine.MaxReply
}

// HSETEX key [NX | XX] [FNX | FXX] [EX seconds | ... | KEEPTTL] FIELDS count field value [field value ...]
func hsetex(c *engine.Call) error {
	var o fieldOptions
	pairs, err := parseFields(c.Args[2:], 2, func(options [][]byte) error { return o.parse(c, options, true) })
	if err != nil {
		return err
	}
	e, err := findHash(c, pairs, 2)
	if err != nil {
		return err
	}
	if o.keyMissing && e.Exists() || o.keyExists && !e.Exists() {
		c.Reply.Flag(false)
		return nil
	}
	deadline, err := o.deadline(c)
	if err != nil {
		return err
	}
	for i := 0; i < len(pairs) && (o.noneExists || o.allExist); i += 2 {
		if dict.Of(&e).Contains(pairs[i]) != o.allExist {
			c.Reply.Flag(false)
			return nil
		}
	}
	c.Reply.Flag(true)
	option, limits := "", hashLimits(c)
	switch {
	case o.untimed:
		option, deadline = "KEEPTTL", keyspace.KeepDeadline
	case o.unit != nil:
		option = "PXAT"
	}
	hash := dict.OpenHash(&e, len(pairs)/2, limits)
	for i := 0; i < len(pairs); i += 2 {
		hash.PutUntil(pairs[i], pairs[i+1], deadline, limits)
	}
	c.Changed(&e, hashEvent("hset"))
	if o.unit != nil {
		c.Changed(&e, hashEvent("hexpire"))
	}
	if o.unit == nil || !c.Passed(deadline) {
		logFields(c, "HSETEX", option, deadline, len(pairs)/2, pairs)
		return nil
	}
	gone := [][]byte{e.Key}
	for i := 0; i < len(pairs); i += 2 {
		if hash.Remove(pairs[i]) {
			gone = append(gone, pairs[i])
		}
	}
	c.LogNothing()
	fieldsExpired(c, &e, gone)
	return nil
}

// HGETDEL key FIELDS count field [field ...]
func hgetdel(c *engine.Call) error {
	fields, err := parseOnlyFields(c, errFieldCount)
	if err != nil {
		return err
	}
	e, err := findHash(c, fields, 1)
	if err != nil {
		return err
	}
	c.CountRead(&e)
	gone := append(make([][]byte, 0, 5), e.Key)
	c.Reply.Array(len(fields))
	for _, field := range fields {
		replyHashField(c, dict.Of(&e), field)
		if dict.Of(&e).Remove(field) {
			gone = append(gone, field)
		}
	}
	if len(gone) > 1 {
		dictShrank(c, &e, hashEvent("hdel"))
		c.LogAs("HDEL", gone...)
	}
	return nil
}

// loadFields is rdb.FieldsCommand.
func loadFields(c *engine.Call) error {
	args, limits := c.Args[2:], hashLimits(c)
	if len(args)%3 != 0 {
		return c.Command.WrongArity()
	}
	e, err := c.Find(1, dict.Hash)
	for i := 2; i < len(args) && err == nil; i += 3 {
		_, err = parseAtLeast(args[i], keyspace.NoDeadline, engine.ErrNotInteger)
	}
	if err != nil {
		return err
	}
	hash := dict.OpenHash(&e, len(args)/3, limits)
	for ; len(args) > 0; args = args[3:] {
		deadline, _ := parseInt(args[2])
		hash.PutUntil(args[0], args[1], deadline, limits)
	}
	c.Changed(&e, hashEvent("hset"))
	return nil
}
