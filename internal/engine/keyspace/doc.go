// Package keyspace maps keys to values in the arena. It stores deadlines, picks keys to evict, frees in the
// background and writes snapshots.
//
//	Space ── DB ── a table for each hash slot ── a block for each key: | flags | use | key | deadline | payload |
//
// With a table for each slot, a slot is counted, saved or dropped without a walk over other keys, and no resize
// is large. A handler gets an [Entry], which is a key's place whether or not the key exists. Locating a key
// whose deadline has passed deletes it. On a replica it is only hidden, until the primary's log deletes it.
// The deadlines of a hash's fields lie in its value; the keyspace only lists the keys that have some (fields.go).
//
// A value is a [Form] and a payload. A string or a small collection is all in the payload. A big one has a
// header there, which refers to more blocks. Beyond strings the keyspace knows types only by their
// [ValueType], which says how each encoding is saved, digested, copied, moved and freed.
//
// No operation on much data may stall the commands, so each is a series of short steps. A [Snapshot] freezes
// the arena, and is a coroutine that writes the frozen image while commands go on. A heavy value is unlinked at
// once and freed later. Compaction walks the keys and moves their blocks out of sparse pages. A survey walks the
// slots whose memory has changed, to find the biggest keys.
package keyspace
