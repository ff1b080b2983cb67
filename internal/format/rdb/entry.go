package rdb

import (
	"fmt"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// A collection gathers the arguments of the command that adds to the key being read.
type collection struct {
	command string
	args    resp.Writer
	count   int    // of args
	first   []byte // a field or member that waits for its value or score
	waiting bool
	packed  cursor
}

const (
	listCommand = "RPUSH"
	setCommand  = "SADD"
	hashCommand = "HSET"
	zsetCommand = "ZADD"
)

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
	switch {
	case d.valkey && t == valkeyTimedHash:
		d.collect(FieldsCommand, d.length(), d.valkeyTimedField)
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
		d.set(d.string())
	case List:
		d.collect(listCommand, d.length(), d.plain)
	case listZiplist:
		d.collect(listCommand, 1, d.ziplist)
	case listZiplists:
		d.collect(listCommand, d.length(), d.ziplist)
	case listListpacks:
		d.collect(listCommand, d.length(), d.listNode)
	case Set:
		d.collect(setCommand, d.length(), d.plain)
	case setIntset:
		d.collect(setCommand, 1, d.intset)
	case setListpack:
		d.collect(setCommand, 1, d.listpack)
	case Hash:
		d.collect(hashCommand, d.length(), d.plainPair)
	case hashZipmap:
		d.collect(hashCommand, 1, d.zipmap)
	case hashZiplist:
		d.collect(hashCommand, 1, d.ziplist)
	case hashListpack:
		d.collect(hashCommand, 1, d.listpack)
	case earlyTimedHash:
		d.timedHash(0)
	case timedHash:
		d.timedHash(d.uint(8) - 1)
	case earlyTimedListpack:
		d.collect(FieldsCommand, 1, d.timedListpack)
	case timedListpack:
		d.take(8)
		d.collect(FieldsCommand, 1, d.timedListpack)
	case ownTemplateListpack, templateListpack:
		d.templateListpack(t == ownTemplateListpack)
	case ownTemplateArray:
		d.templateArray(d.ownTemplate())
	case templateArray:
		d.templateArray(d.template(d.length()))
	case ZSet:
		d.collect(zsetCommand, d.length(), d.memberAndFloat)
	case zsetText:
		d.collect(zsetCommand, d.length(), d.memberAndDecimal)
	case zsetZiplist:
		d.collect(zsetCommand, 1, d.ziplist)
	case oldestStream, Stream, StreamWithActivity, streamWithProducers, streamWithReleases:
		d.stream(t)
	case zsetListpack:
		d.collect(zsetCommand, 1, d.listpack)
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

// collect rebuilds a collection that is stored in so many parts.
func (d *decoder) collect(command string, parts uint64, readPart func()) {
	d.values.command = command
	for ; parts > 0 && d.err == nil; parts-- {
		readPart()
	}
	if d.values.waiting {
		d.fail("the key %.100q ends in half a pair", d.key)
	}
	d.endCommand()
	if d.deadline != 0 {
		d.begin("PEXPIREAT", 1)
		d.out.BulkInt(d.deadline)
	}
}

func (d *decoder) plain()     { d.add(d.string()) }
func (d *decoder) plainPair() { d.plain(); d.plain() }
func (d *decoder) intset()    { d.unpack(intset) }
func (d *decoder) ziplist()   { d.unpack(ziplist) }
func (d *decoder) listpack()  { d.unpack(listpack) }

func (d *decoder) unpack(walk layout) {
	c := &d.values.packed
	*c = cursor{rest: d.string()}
	walk(c, d.add)
	if c.damaged {
		d.fail("the packed value of the key %.100q is damaged", d.key)
	}
}

func (d *decoder) listNode() {
	const plainNode, packedNode = 1, 2
	switch kind := d.length(); kind {
	case plainNode:
		d.plain()
	case packedNode:
		d.listpack()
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
	case v.command == listCommand || v.command == setCommand:
		v.args.Bulk(element)
		d.added(1)
	case !v.waiting:
		v.first = append(v.first[:0], element...)
		v.waiting = true
	case v.command == hashCommand:
		v.args.Bulk(v.first)
		v.args.Bulk(element)
		d.added(2)
	default:
		score, err := strconv.ParseFloat(string(element), 64)
		if err != nil {
			score = math.NaN()
		}
		d.addScore(score)
	}
}

func (d *decoder) addScore(score float64) {
	if math.IsNaN(score) {
		d.fail("the key %.100q has a score that is not a number", d.key)
	}
	d.values.args.BulkFloat(score)
	d.values.args.Bulk(d.values.first)
	d.added(2)
}

func (d *decoder) added(args int) {
	v := &d.values
	v.count += args
	v.waiting = false
	if len(v.args.Buf) >= max(batchSize, len(d.key)) { // Each command repeats the key, which may be huge.
		d.endCommand()
		d.emitPast(batchSize)
	}
}

func (d *decoder) endCommand() {
	if v := &d.values; v.count > 0 {
		d.begin(v.command, v.count)
		d.out.Buf = append(d.out.Buf, v.args.Buf...)
		v.args.Rewind(0)
		v.count = 0
	}
}
