// Package rdb writes and reads Redis's snapshot format. It knows nothing of the keyspace: a writer
// names each part of the file, and a reader gets the commands that rebuild the data: ordinary ones from Decode, and
// from Load ones that carry whole values (part.go). Compressing is a stage of its own (compress.go).
//
//	file  = magic item* opEOF checksum
//	item  = opAux string string | opFunction string | opSelectDB length | [opDeadlineMs int64] type string value
//	value = string | length string* | length (string string)* | length (string float64)*
package rdb

// A Type says how the value after a key is laid out.
type Type byte

// The plain types.
const (
	String Type = 0 // String
	List   Type = 1 // Length, then each element
	Set    Type = 2 // Length, then each member
	Hash   Type = 4 // Length, then each field and its value
	ZSet   Type = 5 // Length, then each member and its Float
)

// The other types. A packed value is one string with a layout of its own.
const (
	zsetText      Type = 3 // as ZSet, with the scores in decimal
	moduleValue   Type = 7
	hashZipmap    Type = 9
	listZiplist   Type = 10
	setIntset     Type = 11
	zsetZiplist   Type = 12
	hashZiplist   Type = 13
	listZiplists  Type = 14 // a length, then each ziplist
	hashListpack  Type = 16
	zsetListpack  Type = 17
	listListpacks Type = 18 // a length, then each node's kind and string
	setListpack   Type = 20
)

const (
	opKeyMetadata = 243 // Redis's
	opSlotImport  = 243 // Valkey's
	opSlotInfo    = 244
	opFunction    = 245
	opOldFunction = 246
	opModuleAux   = 247
	opIdle        = 248
	opFrequency   = 249
	opAux         = 250
	opResizeDB    = 251
	opDeadlineMs  = 252
	opDeadline    = 253
	opSelectDB    = 254
	opEOF         = 255
)

// The first byte of a length says in its top two bits how the length goes on.
const (
	length6  = 0x00
	length14 = 0x40
	length32 = 0x80
	length64 = 0x81
)

// In place of its length, a string may start with one of these.
const (
	stringInt8  = 0xC0
	stringInt16 = 0xC1
	stringInt32 = 0xC2
	stringLZF   = 0xC3
)

const (
	magic = "REDIS0010"

	// formatVersion covers what we add to Redis's format: the AUX fields below.
	formatVersion = "1"

	auxVersion = "slotkv-format"
	auxStamp   = "slotkv-stamp"
	auxCommand = "slotkv-command"

	// auxStreamDB is Redis's: the database that its log has selected where the file ends.
	auxStreamDB = "repl-stream-db"
)
