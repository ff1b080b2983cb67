// Package format has no code of its own. Its children read and write the bytes that slotkv shares with Redis.
//
//	resp  the protocol: requests, replies, and the log, which is a run of requests
//	rdb   snapshots, and the payloads of DUMP
//	aof   the append-only files: a manifest, a snapshot as their base, and the log after it
//	glob  the patterns of KEYS, SCAN and their kin
//
// None of them knows the engine. A snapshot is decoded into the commands that would make its data, so that
// loading a file, following a primary and receiving slots all end in the same replay of a log.
//
// Every decoder treats its input as hostile: sizes are checked before memory is taken, and damage is an error,
// never a panic. docs/files.md describes the stored formats.
package format
