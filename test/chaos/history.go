package chaos

import (
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// maxUnknown is the most writes with no known outcome that a subject gets, give or take one under way.
// The checker may have to try them in every order, so from then on the subject is only read.
const maxUnknown = 4

// A history is what the clients have seen of one subject, since it had a known state.
type history struct {
	mu         sync.Mutex
	start      state
	operations []porcupine.Operation
	unknown    int
}

func (h *history) add(client int, r request, got reply, called, returned time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	called = r.earliest(got, called, returned)
	if got.unknown {
		h.unknown++
		returned = math.MaxInt64
	}
	h.operations = append(h.operations, porcupine.Operation{ClientId: client, Input: r, Output: got, Call: int64(called), Return: int64(returned)})
}

func (h *history) writable() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unknown < maxUnknown
}

// model is a single server.
func (h *history) model() porcupine.Model {
	seed := maphash.MakeSeed()
	return porcupine.Model{
		Init: func() any { return h.start },
		Step: func(before, input, output any) (bool, any) {
			s, got := before.(state), output.(reply)
			want := input.(request).model(&s)
			return got.unknown || slices.Equal(got.texts, want), s
		},
		Hash: func(s any) uint64 { return maphash.Comparable(seed, s.(state)) },
		DescribeOperation: func(input, output any) string {
			if got := output.(reply); !got.unknown {
				return fmt.Sprintf("%v -> %q", input, got.texts)
			}
			return fmt.Sprintf("%v -> unknown", input)
		},
	}
}

func (h *history) linearizable() bool { return porcupine.CheckOperations(h.model(), h.operations) }

// restart replaces the history by all that a later read has to agree with: the reply to a snapshot that
// overlapped no other request, and the writes that may still happen.
func (h *history) restart(snapshot reply) {
	h.start = state{}
	copy(h.start[:], snapshot.texts)
	unknown := slices.DeleteFunc(h.operations, func(o porcupine.Operation) bool { return !o.Output.(reply).unknown })
	h.operations = append([]porcupine.Operation(nil), unknown...) // frees the rest
}

// explain names the first reply that the longest order of the requests leaves out, and what it would have been.
func (h *history) explain() string {
	_, info := porcupine.CheckOperationsVerbose(h.model(), h.operations, 0)
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	s := h.start
	for _, i := range longest {
		h.operations[i].Input.(request).model(&s)
	}
	first := porcupine.Operation{Return: math.MaxInt64}
	for i, operation := range h.operations {
		if operation.Return < first.Return && !slices.Contains(longest, i) {
			first = operation
		}
	}
	r, got := first.Input.(request), first.Output.(reply)
	return fmt.Sprintf("%.200s got %.200q from %s, and not %.200q", r, got.texts, got.origin, r.model(&s))
}

// draw writes a page that shows how far the history can be explained.
func (h *history) draw(path string) error {
	_, info := porcupine.CheckOperationsVerbose(h.model(), h.operations, 0)
	return porcupine.VisualizePath(h.model(), info, path)
}
