package archive

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// The names at the top of an archive. Each chain has a folder besides.
const (
	catalogName  = "archive.json"
	settingsName = "settings.json"
	leaseName    = "writer"
	chainPrefix  = "shard-"
)

// A Catalog says what an archive holds.
type Catalog struct {
	Cluster string   `json:"cluster"`
	Chains  []*Chain `json:"chains"` // in the order in which they began
}

// A Chain is an unbroken part of one shard's log. Its times are by the clocks of the shard's primaries.
type Chain struct {
	Folder string           `json:"folder"`
	Shard  topology.ShardID `json:"shard"`
	// Cause says why the shard's chain before did not go on, if it had one.
	Cause string `json:"cause,omitempty"`
	// Loss is the version of the map's record of a loss that was the cause.
	Loss uint64 `json:"loss,omitempty"`

	Bases  []Base  `json:"bases"`  // by offset
	Claims []Claim `json:"claims"` // likewise

	// The segments reach from Start to End, which is in the history with this id. They have all that was acknowledged before Until.
	Start   replication.Offset `json:"start"`
	End     replication.Offset `json:"end"`
	History string             `json:"history"`
	Until   time.Time          `json:"until"`
}

// A Base is the shard's data at an offset of the log.
type Base struct {
	Offset replication.Offset `json:"offset"`
	DB     int                `json:"db"` // that the log has selected there
	// Time is the first moment that can be restored from it.
	Time time.Time   `json:"time"`
	File backup.File `json:"file,omitzero"` // zero if there was no data
}

// A Claim holds from an offset of the log, and from a time, until the chain's next.
type Claim struct {
	topology.Claim
	Offset replication.Offset `json:"offset"`
	Time   time.Time          `json:"time"`
}

// Read returns the catalog of the archive in a place. It fails with fs.ErrNotExist if there is none.
func Read(ctx context.Context, from place.Place) (*Catalog, error) {
	c := new(Catalog)
	if err := place.Load(ctx, from, catalogName, c); err != nil {
		return nil, err
	}
	if c.Cluster == "" || slices.Contains(c.Chains, nil) {
		return nil, place.Damaged(catalogName, errors.New("it is no archive's"))
	}
	return c, nil
}

// Settings returns the latest options and users of an archive's cluster.
func Settings(ctx context.Context, from place.Place) (s admin.SavedSettings, err error) {
	err = place.Load(ctx, from, settingsName, &s)
	if errors.Is(err, fs.ErrNotExist) {
		err = place.Damaged(settingsName, errors.New("it is missing"))
	}
	return s, err
}

// latest returns a shard's last chain, or nil.
func (c *Catalog) latest(shard topology.ShardID) *Chain {
	for _, chain := range slices.Backward(c.Chains) {
		if chain.Shard == shard {
			return chain
		}
	}
	return nil
}

// basesFor returns those from which the log can be replayed up to a moment and an offset, the latest first.
func (c *Chain) basesFor(moment time.Time, end replication.Offset) (bases []Base) {
	for _, base := range slices.Backward(c.Bases) {
		if !base.Time.After(moment) && base.Offset <= min(end, c.End) {
			bases = append(bases, base)
		}
	}
	return bases
}

// from returns the first moment that the chain can restore, if there is any.
func (c *Chain) from() (moment time.Time, ok bool) {
	if len(c.Bases) == 0 || c.Bases[0].Offset > c.End {
		return moment, false
	}
	return c.Bases[0].Time, true
}

func (c *Chain) addClaim(claim Claim) {
	if n := len(c.Claims); n > 0 {
		last := &c.Claims[n-1]
		if last.Same(&claim.Claim) {
			return
		}
		if claim.Time.Before(last.Time) {
			claim.Time = last.Time
		}
	}
	c.Claims = append(c.Claims, claim)
}
