package chaos

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// maxUnknown is the most writes with no known outcome that a key gets, give or take those under way. Each
// doubles the checker's work, so from then on the key is only read.
const maxUnknown = 6

// A command is GET, APPEND, GETSET or GETDEL. Every argument is unique, and every write tells of the
// value that it found, so that none hides a loss.
type command struct{ name, argument string }

// A reply is the value or, for APPEND, its length. A missing key counts as empty.
type reply struct {
	text    string
	unknown bool // the command may have run, or may yet
}

// register is what one key of a single server does.
var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		value, c, got := state.(string), input.(command), output.(reply)
		want := value
		switch c.name {
		case "APPEND":
			value += c.argument
			want = fmt.Sprint(len(value))
		case "GETSET", "GETDEL":
			value = c.argument
		}
		return got.unknown || got.text == want, value
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%v -> %+v", input, output) },
}

// A history is what the clients have seen of one key.
type history struct {
	key string

	mu         sync.Mutex
	operations []porcupine.Operation
	unknown    int
}

func (h *history) add(client int, c command, r reply, called, returned time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.unknown {
		h.unknown, returned = h.unknown+1, math.MaxInt64
	}
	h.operations = append(h.operations, porcupine.Operation{ClientId: client, Input: c, Output: r, Call: int64(called), Return: int64(returned)})
}

func (h *history) writable() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unknown < maxUnknown
}

func (h *history) linearizable() bool { return porcupine.CheckOperations(register, h.operations) }

// shorten replaces a history that ends with a read, which overlapped no other, by all that a later read
// has to agree with: the value, and the writes that may still happen.
func (h *history) shorten() {
	last := h.operations[len(h.operations)-1]
	last.Input, last.Output = command{"GETSET", last.Output.(reply).text}, reply{}
	kept := []porcupine.Operation{last}
	for _, operation := range h.operations {
		if operation.Output.(reply).unknown {
			operation.Call = last.Return + 1
			kept = append(kept, operation)
		}
	}
	h.operations = kept
}

// draw writes a page that shows how far the history can be explained.
func (h *history) draw(path string) error {
	_, info := porcupine.CheckOperationsVerbose(register, h.operations, 0)
	return porcupine.VisualizePath(register, info, path)
}
