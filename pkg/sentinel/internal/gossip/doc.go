// Package gossip connects the sentinels to each other.
//
// Sentinels find each other through hashicorp/memberlist, starting from the addresses of --join. Each then
// sends its [State] straight to every peer over UDP, when it changes and five times a second. A State is
// complete, so no message has to arrive, or arrive in order. A peer is live while its last State is less than
// a second old by the receiver's clock. memberlist only supplies addresses: its own failure detector decides
// nothing.
//
// Everything else goes over streams, which share the sentinel's one TCP port with its clients. A stream starts
// with [CmdPeer] and a [Greeting] that says what it carries: Raft, memberlist's synchronisation, or one command
// for the leader. [Pool.Dial] takes a sentinel's id and uses the address of its last State, so a sentinel may
// come back at any address. The recipient checks the id, so that a blank sentinel at a dead voter's address
// cannot vote in its place.
//
// After a recovery a cluster has a new Raft group. Sentinels of its earlier groups still gossip with the new one,
// which is how they learn of it, but they are strangers: they have no opinion and get no stream for Raft.
package gossip
