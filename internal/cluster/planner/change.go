package planner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// A Change is one step from a map to the next. Exactly one field is set.
//
// Every sentinel has to compute the same map from the log, whatever its release. So a new kind or field
// needs a new topology.Protocol, and is proposed only once the map has that; a new effect of an old kind
// must depend on the map's protocol, or be overwritten by the Upgrade to it.
type Change struct {
	Bootstrap    *Bootstrap    `json:"found,omitempty"`
	Register     *Register     `json:"register,omitempty"`
	MarkHealth   *MarkHealth   `json:"mark,omitempty"`
	AddShards    *AddShards    `json:"add_shards,omitempty"`
	SetInSync    *SetInSync    `json:"grant,omitempty"`
	Fence        *Fence        `json:"fence,omitempty"`
	Promote      *Promote      `json:"promote,omitempty"`
	AddMoves     *AddMoves     `json:"add_moves,omitempty"`
	StartAttempt *StartAttempt `json:"start,omitempty"`
	Flip         *Flip         `json:"flip,omitempty"`
	AbortAttempt *AbortAttempt `json:"abort,omitempty"`

	Excuse         *Excuse         `json:"excuse,omitempty"`
	StartHandover  *StartHandover  `json:"offer,omitempty"`
	FinishHandover *FinishHandover `json:"succeed,omitempty"`
	CancelHandover *CancelHandover `json:"cancel,omitempty"`
	ForceFailover  *ForceFailover  `json:"force,omitempty"`

	AssignReplica  *AssignReplica  `json:"assign,omitempty"`
	ReleaseReplica *ReleaseReplica `json:"release,omitempty"`
	RetireNode     *RetireNode     `json:"retire_node,omitempty"`
	DropNode       *DropNode       `json:"drop_node,omitempty"`
	RetireShard    *RetireShard    `json:"retire_shard,omitempty"`
	DropShard      *DropShard      `json:"drop_shard,omitempty"`
	Note           *Note           `json:"note,omitempty"`

	Upgrade          *Upgrade          `json:"upgrade,omitempty"`
	BeginTerm        *BeginTerm        `json:"lead,omitempty"`
	RaiseHighWater   *RaiseHighWater   `json:"raise,omitempty"`
	GiveUpMove       *GiveUpMove       `json:"give_up,omitempty"`
	RecordLostWrites *RecordLostWrites `json:"forfeit,omitempty"`
	Acknowledge      *Acknowledge      `json:"acknowledge,omitempty"`
	Import           *Import           `json:"import,omitempty"`

	SetOption *SetOption `json:"set_option,omitempty"`
	SetUsers  *SetUsers  `json:"set_users,omitempty"`
	Place     *Place     `json:"place,omitempty"`
	Drain     *Drain     `json:"drain,omitempty"`

	ForgetSpare *ForgetSpare `json:"forget_spare,omitempty"`
	Recover     *Recover     `json:"recover,omitempty"`
}

// An action is one kind of change. It was decided on a map that may be old by the time that it is
// committed, so check repeats all that its safety rests on.
type action interface {
	check(m *topology.Map) error
	apply(m *topology.Map)
	describe(m *topology.Map) string
}

var errOutdated = errors.New("the map has changed since this was decided")

func (c Change) action() action {
	for _, field := range reflect.ValueOf(c).Fields() {
		if !field.IsNil() {
			return field.Interface().(action)
		}
	}
	return nil
}

// Apply returns the map after a change, or m itself and the precondition that does not hold. It never
// alters m, which is nil before the cluster is founded.
func Apply(m *topology.Map, c Change) (*topology.Map, error) {
	draft := Draft{Map: m}
	err := draft.Apply(c)
	return draft.Map, err
}

// A Draft applies many changes for the price of one copy of the map. It never alters the Map that it starts
// with, but it does alter its copy: a pointer into Map, or a slice of it, is good only until the next change.
type Draft struct {
	Map    *topology.Map
	copied bool
}

// Apply makes a change, or changes nothing and returns the precondition that does not hold.
func (d *Draft) Apply(c Change) error {
	act := c.action()
	base := d.Map
	switch {
	case act == nil:
		return errors.New("the change is empty")
	case base == nil && c.Bootstrap == nil && c.Recover == nil:
		return errors.New("the cluster has not been founded")
	case base == nil:
		base = new(topology.Map)
	}
	if err := act.check(base); err != nil {
		return err
	}
	if !d.copied {
		d.Map = base.Clone()
		d.copied = true
	}
	act.apply(d.Map)
	if !c.Quiet() {
		d.Map.Version++
	}
	return nil
}

// Quiet reports whether a change is the sentinels' own bookkeeping. It makes no event and no new version.
func (c Change) Quiet() bool {
	return c.BeginTerm != nil || c.RaiseHighWater != nil || c.SetUsers != nil && c.SetUsers.empty()
}

// Describe says in one line what an applied change did, given the map that it led to.
func (c Change) Describe(after *topology.Map) string { return c.action().describe(after) }

// A Note puts on record something that has happened outside the map.
type Note struct {
	Text string `json:"text"`
}

func (*Note) check(*topology.Map) error       { return nil }
func (*Note) apply(*topology.Map)             {}
func (n *Note) describe(*topology.Map) string { return n.Text }

type batch struct {
	Format  topology.Protocol `json:"format"`
	Changes []Change          `json:"changes"`
}

// Encode returns changes as one entry of the log. Each of them succeeds or fails on its own.
func Encode(inUse topology.Protocol, changes []Change) ([]byte, error) {
	return json.Marshal(batch{inUse, changes})
}

// Decode reads what Encode wrote, in this release or an earlier one.
func Decode(entry []byte) ([]Change, error) {
	var b batch
	err := json.Unmarshal(entry, &b)
	if err != nil && b.Format == 0 {
		return nil, err
	}
	return b.Changes, cmp.Or(CheckFormat(b.Format), err)
}

// CheckFormat says why this program cannot read what sentinels have stored under a protocol.
func CheckFormat(format topology.Protocol) error {
	if newest := topology.Spoken().Newest; format < 1 || format > newest {
		return fmt.Errorf("its format is %d, and this program reads 1 to %d", format, newest)
	}
	return nil
}
