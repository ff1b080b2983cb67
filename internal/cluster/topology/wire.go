package topology

import (
	"time"

	"github.com/slotkv/slotkv/pkg/replication"
)

// A node keeps one connection to each sentinel's RESP port. Every message, in both directions, is an
// array of two bulk strings: one of these names, and JSON. None is answered.
const (
	// MsgReport carries a Report. The node sends it at once when it has news, and every ReportEvery,
	// or ReportsPerDownAfter times in down-after if that is more often.
	MsgReport = "SLOTKV.REPORT"
	// MsgMap carries the sentinel's newest Map: after the first report, and when no patch will do.
	// A node ignores one that is older than its own.
	MsgMap = "SLOTKV.MAP"
	// MsgSettings carries the Settings of the next map, unless the connection has brought them already.
	MsgSettings = "SLOTKV.SETTINGS"
	// MsgPatch carries a Patch to the map that the connection brought last.
	MsgPatch = "SLOTKV.PATCH"
	// MsgOffsets carries the Offsets of the next OffsetsAtOnce nodes in turn, every OffsetsEvery. A node that
	// hears nothing for several such periods dials again.
	MsgOffsets = "SLOTKV.OFFSETS"
	// MsgSentinels carries SentinelAddrs, along with each MsgOffsets.
	MsgSentinels = "SLOTKV.SENTINELS"
	// MsgSurvey carries a number, and asks for CmdHolding. It is also sent to a node that is about to be refused.
	MsgSurvey = "SLOTKV.SURVEY"
	// MsgRefused carries a string that says why the sentinel is closing the connection.
	MsgRefused = "SLOTKV.REFUSED"

	ReportEvery         = 250 * time.Millisecond
	ReportsPerDownAfter = 4
	OffsetsEvery        = time.Second
	OffsetsAtOnce       = 16 // so that what a node is sent does not grow with the cluster

	// MaxMessage is the most bytes in a message; a longer one closes the connection.
	MaxMessage = 16 << 20
)

// Offsets are the log offsets that the nodes last reported.
type Offsets map[NodeID]replication.Offset

// SentinelAddrs tell a node where the sentinels are, so that it finds those that its --join does not name.
type SentinelAddrs struct {
	Self  string            `json:"self"`  // the sender's id
	Addrs map[string]string `json:"addrs"` // of the others that it hears, by id
	// Decides says that the sender leads, and has heard of no newer map than its own.
	Decides bool `json:"decides,omitempty"`
}
