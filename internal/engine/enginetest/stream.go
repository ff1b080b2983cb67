package enginetest

import (
	"slices"
	"strconv"

	"github.com/slotkv/slotkv/internal/format/rdb"
)

// addToStream takes the arguments after the key of a command that rebuilds a stream. It leaves out the
// times of consumers, which each copy keeps by its own clock.
func (v *Value) addToStream(command string, args []string) {
	v.Command = "XADD"
	if command != rdb.StreamCommand || args[0] != rdb.StreamConsumer {
		v.Items = append(append(v.Items, command), args...)
		return
	}
	if owner := "consumer " + strconv.Quote(args[1]) + " " + args[2]; owner != v.owner { // A long list takes several commands.
		v.Items = append(v.Items, owner)
		v.owner = owner
	}
	for pending := range slices.Chunk(args[5:], 3) {
		at, _ := strconv.ParseInt(pending[1], 10, 64)
		v.Items = append(v.Items, pending[0], pending[2])
		v.Deliveries = append(v.Deliveries, at)
	}
}
