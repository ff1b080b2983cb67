// These tests drive the engine as a host does, and take the right answers from a real Valkey.
// A family of commands brings a transcript and a generator.
//
// A transcript is testdata/transcripts/FAMILY.txt. Write its comments and commands, let Valkey fill in
// the replies, and read them:
//
//	go test -tags valkey ./internal/engine/commands -run TestValkeyTranscripts/FAMILY -record
//
// Its lines are:
//
//	# a comment
//	> SET k "a\x00b"    a command, quoted as for valkey-cli; one that blocks has no reply
//	b> BLPOP q 0        a command of the client b
//	b: ["q", "x"]       what b got because of another's command, or of a wait
//	wait 50ms           time passes; otherwise the engine's clock stands still, but Valkey's does not
//
// HELLO 3 switches a client to RESP3, and CONFIG SET takes the encodings' limits and
// notify-keyspace-events. Transcripts in own/ are written by hand, for what Valkey lacks or does otherwise.
//
// A generator is generate_FAMILY_test.go, with a line in families. It needs to make only sensible
// commands, for some are then damaged. Replies, keyspace events and data are compared with Valkey's,
// but for what differences_test.go allows:
//
//	go test -tags invariants,valkey ./internal/engine/commands -run TestValkeyDifferential -family FAMILY -seed 7 -commands 1000000
//
// Without Valkey, TestTranscripts and TestGenerated run the same. All of them check, after each paragraph
// or round, that a replica, a restarted engine and the target of a move hold the same data.
package commands_test
