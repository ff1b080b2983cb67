package source

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

// answering returns a server that answers PSYNC with a status, and all else with OK.
func answering(t *testing.T, status string) Server {
	listener := admintest.Listen(t)
	go admintest.Serve(listener, func(w *resp.Writer, args [][]byte) {
		if string(args[0]) == "PSYNC" {
			w.Status(status)
		} else {
			w.OK()
		}
	})
	return Server{Options: redis.Options{Addr: listener.Addr().String()}, Timeout: admintest.Patience}
}

func TestAResumedLinkKeepsItsOffsetUnderANewID(t *testing.T) {
	from := replication.Stamp{History: replication.History{ID: replication.NewID()}, Offset: 500}
	for _, id := range []string{from.ID, replication.NewID()} {
		link, err := answering(t, "CONTINUE "+id).Attach(t.Context(), from)
		admintest.Must(t, err)
		link.Close()
		if claimed, _ := link.Start.At(link.Start.Offset); link.Full || claimed != id || link.Start.Offset != from.Offset {
			t.Errorf("the log begins at %v, and Full is %v", link.Start, link.Full)
		}
	}
}

func TestAWrongAnswerIsQuoted(t *testing.T) {
	_, err := answering(t, "PERHAPS").Attach(t.Context(), replication.Stamp{})
	admintest.Contains(t, err, `it answered PSYNC with "PERHAPS"`)
}
