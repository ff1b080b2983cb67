// Package limits declares the options of the value types: when an encoding gives way to the next, and how
// large a value may be. The engine reads the fields and package config serves the rows, so a new option is a
// field and a row in this file.
package limits

import "math"

// DefaultHLLSparseBytes is also the limit under which a logged PFADD is replayed, so it must not change.
const DefaultHLLSparseBytes = 3000

// Limits may change between commands. Options says what each field means.
type Limits struct {
	HashPackedEntries, HashPackedValue   int
	SetIntsetEntries                     int
	SetPackedEntries, SetPackedValue     int
	ZSetPackedEntries, ZSetPackedValue   int
	ListPackedSize                       int
	HLLSparseBytes                       int
	StreamBlockBytes, StreamBlockEntries int
	FilterMaxSize                        int
}

// An Option is a field of Limits as redis.conf and CONFIG know it.
type Option struct {
	Names    string // the name, then any aliases
	Field    *int
	Default  int
	Syntax   Syntax
	Min, Max int64
	Doc      string
}

// A Syntax says how an option's value is written.
type Syntax uint8

// The syntaxes.
const (
	Integer Syntax = iota
	Size           // bytes, with an optional unit such as kb
)

// Options returns the options, bound to the fields of l.
func (l *Limits) Options() []Option {
	return []Option{
		{"hash-max-listpack-entries hash-max-ziplist-entries", &l.HashPackedEntries, 512, Integer, 0, math.MaxInt,
			"The most fields in a packed hash."},
		{"hash-max-listpack-value hash-max-ziplist-value", &l.HashPackedValue, 64, Size, 0, math.MaxInt,
			"The longest field or value in a packed hash."},
		{"set-max-intset-entries", &l.SetIntsetEntries, 512, Integer, 0, math.MaxInt,
			"The most members in a packed set of integers."},
		{"set-max-listpack-entries", &l.SetPackedEntries, 128, Integer, 0, math.MaxInt,
			"The most members in any other packed set."},
		{"set-max-listpack-value", &l.SetPackedValue, 64, Integer, 0, math.MaxInt,
			"The longest member of a packed set, in bytes."},
		{"zset-max-listpack-entries zset-max-ziplist-entries", &l.ZSetPackedEntries, 128, Integer, 0, math.MaxInt,
			"The most members in a packed sorted set."},
		{"zset-max-listpack-value zset-max-ziplist-value", &l.ZSetPackedValue, 64, Size, 0, math.MaxInt,
			"The longest member of a packed sorted set."},
		{"list-max-listpack-size list-max-ziplist-size", &l.ListPackedSize, -2, Integer, math.MinInt32, math.MaxInt32,
			"The most elements in a block of a list, or -1 to -5 for blocks of 4 to 64 KiB."},
		{"hll-sparse-max-bytes", &l.HLLSparseBytes, DefaultHLLSparseBytes, Size, 0, math.MaxInt,
			"The largest sparse HyperLogLog. A dense one takes 12 KiB."},
		{"stream-node-max-bytes", &l.StreamBlockBytes, 4096, Size, 0, math.MaxInt,
			"The most bytes in a block of a stream, or 0 for no limit."},
		{"stream-node-max-entries", &l.StreamBlockEntries, 100, Integer, 0, math.MaxInt,
			"The most entries in a block of a stream, or 0 for no limit."},
		{"filter-max-size", &l.FilterMaxSize, 1 << 30, Size, 1, 16 << 30,
			"The most memory that one filter may take."},
	}
}

// Default returns the limits that no option has changed.
func Default() Limits {
	var l Limits
	for _, o := range l.Options() {
		*o.Field = o.Default
	}
	return l
}
