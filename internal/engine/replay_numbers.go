package engine

import (
	"bytes"
	"strconv"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// InDecimal respells the hexadecimal scores, weights and coordinates of a logged command, and reports whether
// there were any. Redis takes those and logs them as they came; Valkey and slotkv refuse them.
func InDecimal(args [][]byte) (found bool) {
	for at := 2; at < len(args); at++ {
		if number, ok := parseHexadecimal(args[at]); ok && isNumberAt(args, at) {
			args[at] = resp.AppendFloat(nil, number)
			found = true
		}
	}
	return found
}

// isNumberAt tells the places of numbers from those of keys and members, which may look the same.
func isNumberAt(args [][]byte, at int) bool {
	switch name := args[0]; {
	case Is(name, "zadd"), Is(name, "zincrby"):
		return (len(args)-at)%2 == 0
	case Is(name, "zunionstore"), Is(name, "zinterstore"):
		keys, _ := resp.ParseInt(args[2])
		return int64(at-2) > keys
	case Is(name, "georadius"):
		return at <= 4
	case Is(name, "georadiusbymember"):
		return at == 3
	case Is(name, "geosearchstore"):
		return at > 2 && !Is(args[at-1], "frommember")
	}
	return false
}

func parseHexadecimal(arg []byte) (float64, bool) {
	const longest = 1024
	digits := bytes.TrimLeft(arg, "+-")
	if len(digits) < 3 || len(arg) > longest || !Is(digits[:2], "0x") {
		return 0, false
	}
	text := string(arg)
	if !bytes.ContainsAny(arg, "pP") { // Go needs the exponent that C does without.
		text += "p0"
	}
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil
}
