// Package loop names what the parts of a node share.
package loop

import (
	"log/slog"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/datadir"
	"github.com/slotkv/slotkv/internal/front"
	"github.com/slotkv/slotkv/internal/netloop"
	"github.com/slotkv/slotkv/pkg/engine"
)

// An Env belongs to the one goroutine that runs the loop. Others may use only Mailbox, Log and Disk.
type Env struct {
	Engine  *engine.Engine
	Front   *front.Front
	Config  *config.Config
	Mailbox *netloop.Mailbox
	// Arrivals greet the connections that goroutines have made. Unlike the mailbox they also run while a script is busy.
	Arrivals netloop.Queue
	Log      *slog.Logger
	Disk     datadir.Disk
}
