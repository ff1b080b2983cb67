package commands

import (
	"math"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
)

func errSubcommandSyntax(args [][]byte) error {
	return engine.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], strings.ToUpper(string(args[0])))
}

func texts(args [][]byte) (words []string) {
	for _, arg := range args {
		words = append(words, string(arg))
	}
	return words
}

func parsePort(arg []byte) (int, bool) {
	port, ok := resp.ParseInt(arg)
	return int(port), ok && port >= 0 && port <= math.MaxUint16
}

// parseMilliseconds reads a timeout. One too long to count is as good as the longest that can be.
func parseMilliseconds(arg []byte) (time.Duration, error) {
	ms, ok := resp.ParseInt(arg)
	switch {
	case !ok:
		return 0, engine.Error("ERR timeout is not an integer or out of range")
	case ms < 0:
		return 0, engine.Error("ERR timeout is negative")
	}
	return time.Duration(min(ms, math.MaxInt64/2/int64(time.Millisecond))) * time.Millisecond, nil
}

// writeTexts writes names and values of a map, which it takes in turn.
func writeTexts(w *resp.Writer, pairs ...string) {
	for _, text := range pairs {
		w.String(text)
	}
}

func writeNumber(w *resp.Writer, name string, value int64) {
	w.String(name)
	w.Int(value)
}

func writeSet(w *resp.Writer, name string, members []string) {
	w.String(name)
	w.Set(len(members))
	writeTexts(w, members...)
}

// latest returns up to count items from the end.
func latest[T any](items []T, count int64) []T { return items[max(int64(len(items))-count, 0):] }

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
