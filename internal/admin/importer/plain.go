package importer

import (
	"slices"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// plainWrites returns what a logged command of Redis 8 or Valkey 9 comes to, if it cannot be sent as it is.
// A command is logged only if its condition held, so conditions are left out. So is all that concerns the
// idempotent producers of streams, which a cluster does not keep.
func plainWrites(args [][]byte) (writes [][][]byte, replaced bool) {
	switch lower(args[0]) {
	case "set":
		if len(args) > 4 {
			options := unconditional(args[3:])
			return [][][]byte{slices.Concat(args[:3], options)}, len(options) < len(args)-3
		}
	case "msetex":
		n, ok := resp.ParseInt(args[min(1, len(args)-1)])
		if !ok || n < 1 || n > int64(len(args)-2)/2 {
			break
		}
		options := unconditional(args[2+2*n:])
		for pair := range slices.Chunk(args[2:2+2*n], 2) {
			writes = append(writes, slices.Concat([][]byte{[]byte("SET")}, pair, options))
		}
		return writes, true
	case "xadd":
		if from, to := producerOption(args); from < to {
			return [][][]byte{slices.Concat(args[:from], args[to:])}, true
		}
	case "xcfgset", "xidmprecord":
		return nil, true
	}
	return nil, false
}

// unconditional returns the options of a SET without its conditions.
func unconditional(options [][]byte) (kept [][]byte) {
	for i := 0; i < len(options); i++ {
		switch lower(options[i]) {
		case "nx", "xx":
		case "ifeq", "ifne", "ifdeq", "ifdne":
			i++
		default:
			kept = append(kept, options[i])
		}
	}
	return kept
}

// producerOption returns where an XADD has IDMP or IDMPAUTO with its values. The fields follow the ID, and
// so are never taken for it.
func producerOption(args [][]byte) (from, to int) {
	for i := 2; i < len(args)-3; i++ {
		switch lower(args[i]) {
		case "idmp":
			return i, i + 3
		case "idmpauto":
			return i, i + 2
		case "nomkstream", "keepref", "delref", "acked":
		case "maxlen", "minid", "limit":
			i++
			if sign := string(args[i]); sign == "=" || sign == "~" {
				i++
			}
		default:
			return 0, 0
		}
	}
	return 0, 0
}
