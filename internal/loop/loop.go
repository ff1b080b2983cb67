// Package loop names what the parts of a node share.
package loop

import (
	"log/slog"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

// An Env belongs to the one goroutine that runs the loop. Others may use only Mailbox, Log and Disk.
type Env struct {
	Engine  *engine.Engine
	Front   *clients.Front
	Config  *config.Config
	Mailbox *netpoll.Mailbox
	// Arrivals greet the connections that goroutines have made. Unlike the mailbox they also run while a script is busy.
	Arrivals netpoll.Queue
	Log      *slog.Logger
	Disk     datadir.Disk
}
