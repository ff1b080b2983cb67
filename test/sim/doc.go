// Package sim runs a whole cluster in virtual time, on one goroutine. Every delay and fault comes from one random
// source, so a seed fixes the whole run, and a failure can be replayed exactly.
//
// It is a second driver of the state machines that the programs use: shard.Machine for a node, and package planner
// for a sentinel. What surrounds them is a model: processes and their clocks (process.go), TCP and UDP
// (network.go), Raft (raft.go), disks and a keyspace of six counters (data.go). A simulated node carries out its
// machine's actions, and has no rule of its own.
//
// A world is a queue of functions, each due at some instant. A message is the function that its receiver runs. A
// frozen process collects its functions until it thaws, and a dead one drops them.
//
// The oracle (oracle.go) sees every reply. Each value knows the value that it replaced, so a lost write or a
// stale read shows in the reply itself, and no search for a linearization is needed. It also checks that a slot
// has one writer, that each write is where the rules say, that every loss is recorded in the map, and that the
// cluster recovers. safeguards_test.go shows that those checks fail when a rule is taken out of the source.
//
// There are two kinds of test. A story in testdata is a script for a world without randomness, with the output
// that it must give; scenario_test.go lists the steps. A seed draws a cluster and its faults (seed.go,
// faults.go, operator.go). To replay one and print all that happens:
//
//	go test ./test/sim -run TestSeeds -sim.seeds 1 -sim.first 42
//
// docs/guarantees.md says what is checked, and what is left to the chaos run.
package sim
