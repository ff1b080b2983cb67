package rdb

import (
	"fmt"
	"math"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// A collection gathers the items of the next command that adds to the key being read.
type collection struct {
	kind    Type // one that has a shape
	args    resp.Writer
	count   int     // of args
	body    Encoder // of a part, in place of args
	begun   bool    // a part has been emitted
	total   uint64
	first   []byte // a field or member that waits for its value or score
	waiting bool
	packed  cursor
}

var commands = [...]string{List: "RPUSH", Set: "SADD", Hash: "HSET", ZSet: "ZADD", TimedHash: FieldsCommand}

func (d *decoder) entry(t Type) {
	d.key = append(d.key[:0], d.string()...)
	if t != moduleValue || d.passOver == nil {
		d.value(t)
		return
	}
	what := d.describe(t)
	d.skipModuleData()
	if d.err == nil {
		d.passOver(int(d.db), d.key, what)
	}
}

func (d *decoder) value(t Type) {
	d.values.begun = false
	switch {
	case d.valkey && t == valkeyTimedHash:
		d.collectItems(TimedHash, d.valkeyTimedField)
	case d.valkey && t > valkeyTimedHash:
		d.refuse(t)
	default:
		d.redisValue(t)
	}
}

func (d *decoder) refuse(t Type) {
	d.fail("the key %.100q is %s, %w", d.key, d.describe(t), ErrCannotHold)
}

func (d *decoder) redisValue(t Type) {
	switch t {
	case String:
		d.set(d.contents())
	case List:
		d.collectItems(List, d.plain)
	case listZiplist:
		d.collect(List, 1, d.ziplist)
	case listZiplists:
		d.collect(List, d.length(), d.ziplist)
	case listListpacks:
		d.collect(List, d.length(), d.listNode)
	case Set:
		d.collectItems(Set, d.plain)
	case setIntset:
		d.collectPacked(Set, t, intset)
	case setListpack:
		d.collectPacked(Set, t, listpack)
	case Hash:
		d.collectItems(Hash, d.plainPair)
	case hashZipmap:
		d.collect(Hash, 1, d.zipmap)
	case hashZiplist:
		d.collect(Hash, 1, d.ziplist)
	case hashListpack:
		d.collectPacked(Hash, t, listpack)
	case earlyTimedHash:
		d.timedHash(0)
	case timedHash:
		d.timedHash(d.uint(8) - 1)
	case earlyTimedListpack:
		d.collect(TimedHash, 1, d.timedListpack)
	case timedListpack:
		d.take(8)
		d.collect(TimedHash, 1, d.timedListpack)
	case ownTemplateListpack, templateListpack:
		d.templateListpack(t == ownTemplateListpack)
	case ownTemplateArray:
		d.templateArray(d.ownTemplate())
	case templateArray:
		d.templateArray(d.template(d.length()))
	case ZSet:
		d.collectItems(ZSet, d.memberAndFloat)
	case zsetText:
		d.collect(ZSet, d.length(), d.memberAndDecimal)
	case zsetZiplist:
		d.collect(ZSet, 1, d.ziplist)
	case oldestStream, Stream, StreamWithActivity, streamWithProducers, streamWithReleases:
		d.stream(t)
	case zsetListpack:
		d.collectPacked(ZSet, t, listpack)
	default:
		d.refuse(t)
	}
}

// describe names a type that entry does not read.
func (d *decoder) describe(t Type) string {
	switch t {
	case moduleValue:
		const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
		var name [9]byte
		id := d.length() // six bits a letter, then ten of version
		for i := range name {
			name[i] = alphabet[id>>(58-6*i)&63]
		}
		return fmt.Sprintf("of the module type %s", name)
	default:
		return fmt.Sprintf("of the unknown type %d", t)
	}
}

// begin starts a command on the key, with so many arguments after it.
func (d *decoder) begin(command string, args int) {
	d.out.Array(2 + args)
	d.out.String(command)
	d.out.Bulk(d.key)
}

func (d *decoder) set(value []byte) {
	if d.inParts {
		d.part(String, nil, value)
		return
	}
	if d.deadline == 0 {
		d.begin("SET", 1)
		d.out.Bulk(value)
		return
	}
	d.begin("SET", 3)
	d.out.Bulk(value)
	d.out.String("PXAT")
	d.out.BulkInt(d.deadline)
}

// collect rebuilds a collection that is stored in so many pieces.
func (d *decoder) collect(kind Type, pieces uint64, readPiece func()) {
	d.values.kind, d.values.total = kind, pieces
	for ; pieces > 0 && d.err == nil; pieces-- {
		readPiece()
	}
	d.endCollection()
}

// collectItems is collect for a length, and then items in the shape of their kind.
func (d *decoder) collectItems(kind Type, readItem func()) {
	left := d.length()
	d.values.kind, d.values.total = kind, left
	for left > 0 && d.err == nil {
		if d.inParts {
			left -= d.passItems(left)
		}
		if left > 0 {
			readItem()
			left--
		}
	}
	d.endCollection()
}

// collectPacked is collect for one string of a packed type.
func (d *decoder) collectPacked(kind, packed Type, walk layout) {
	d.values.kind, d.values.total = kind, 0
	d.passPacked(packed, walk)
	d.endCollection()
}

func (d *decoder) endCollection() {
	if d.values.waiting {
		d.fail("the key %.100q ends in half a pair", d.key)
	}
	d.endCommand()
	if !d.inParts {
		d.expire()
	}
}

func (d *decoder) expire() {
	if d.deadline != 0 {
		d.begin("PEXPIREAT", 1)
		d.out.BulkInt(d.deadline)
	}
}

func (d *decoder) plain()     { d.add(d.contents()) }
func (d *decoder) plainPair() { d.plain(); d.plain() }
func (d *decoder) ziplist()   { d.walk(d.string(), ziplist) }

func (d *decoder) walk(packed []byte, walk layout) {
	c := &d.values.packed
	*c = cursor{rest: packed}
	walk(c, d.add)
	if c.damaged {
		d.fail("the packed value of the key %.100q is damaged", d.key)
	}
}

func (d *decoder) listNode() {
	switch kind := d.length(); kind {
	case plainNode:
		d.plain()
	case packedNode:
		d.passPacked(listListpacks, listpack)
	default:
		d.fail("the list %.100q has a node of the unknown kind %d", d.key, kind)
	}
}

func (d *decoder) memberAndFloat() {
	d.plain()
	d.addScore(math.Float64frombits(d.uint(8)))
}

func (d *decoder) memberAndDecimal() {
	const notANumber, infinity, minusInfinity = 253, 254, 255
	d.plain()
	switch size := d.byte(); size {
	case notANumber:
		d.addScore(math.NaN())
	case infinity:
		d.addScore(math.Inf(1))
	case minusInfinity:
		d.addScore(math.Inf(-1))
	default:
		d.add(d.take(int(size)))
	}
}

// add takes the next string of a collection: an element, a member, a field, a value or a score.
func (d *decoder) add(element []byte) {
	v := &d.values
	switch {
	case d.err != nil:
	case v.kind == List || v.kind == Set:
		d.put(element)
		d.added(1)
	case !v.waiting:
		v.first = append(v.first[:0], element...)
		v.waiting = true
	case v.kind == Hash:
		d.put(v.first)
		d.put(element)
		d.added(2)
	default:
		d.addScore(parseScore(element))
	}
}

// put appends a string to the command or the part.
func (d *decoder) put(text []byte) {
	if d.inParts {
		d.values.body.String(text)
	} else {
		d.values.args.Bulk(text)
	}
}

func (d *decoder) addScore(score float64) {
	if math.IsNaN(score) {
		d.fail("the key %.100q has a score that is not a number", d.key)
	}
	if v := &d.values; d.inParts {
		v.body.String(v.first)
		v.body.Float(score)
	} else {
		v.args.BulkFloat(score)
		v.args.Bulk(v.first)
	}
	d.added(2)
}

func (d *decoder) added(args int) {
	v := &d.values
	v.count += args
	v.waiting = false
	// Each command repeats the key, which may be huge. A part ends sooner, since an item may take only a byte of it.
	if len(v.args.Buf) >= max(batchSize, len(d.key)) || len(v.body.Buf) >= max(batchSize, len(d.key)/8) {
		d.endCommand()
		d.emitFull()
	}
}

func (d *decoder) endCommand() {
	v := &d.values
	if len(v.body.Buf) > 0 {
		d.part(v.kind, nil, v.body.Buf)
		v.body.Buf = v.body.Buf[:0]
	} else if v.count > 0 {
		d.begin(commands[v.kind], v.count)
		d.out.Buf = append(d.out.Buf, v.args.Buf...)
		v.args.Rewind(0)
	}
	v.count = 0
}
