package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	samplesAtOnce = 64               // nodes that are being asked
	sampleTimeout = 10 * time.Second // for all nodes; each has requestTimeout
)

// A LoadSampler turns the nodes' counters into rates. It keeps a connection to each member of a shard, and that
// node's last report. Rates are taken for each node by its own clock, and only then summed up by slot. So it does not
// matter which node was the primary, or owned a slot, at which time. Only one goroutine at a time may use it.
type LoadSampler struct {
	client *Client
	nodes  map[topology.NodeID]*sampledNode
	last   time.Time
	slow   []SlowCommand
}

type sampledNode struct {
	topology.Node
	conn *redis.Client // nil after a failure

	now, before nodeCounts // its last two answers
	err         error      // why the last sample got none
	missed      bool       // the one before it got none
}

type nodeCounts struct {
	topology.LoadReport
	slots []topology.SlotRecord
}

// NewLoadSampler returns a sampler, which must be closed. It uses only the client's Access, so the client may run
// other operations meanwhile.
func (c *Client) NewLoadSampler() *LoadSampler {
	return &LoadSampler{client: &Client{Access: c.Access}, nodes: map[topology.NodeID]*sampledNode{}}
}

// Close ends the connections.
func (s *LoadSampler) Close() {
	for _, node := range s.nodes {
		node.disconnect()
	}
}

func (n *sampledNode) disconnect() {
	if n.conn != nil {
		_ = n.conn.Close()
	}
	n.conn = nil
}

// Sample asks the nodes of a status, and returns the load since the last call. It does not ask the sentinels,
// so the last status that they gave will do while they are away. A node that fails is listed in Load.Silent.
// The result is the caller's.
func (s *LoadSampler) Sample(ctx context.Context, status *Status) *Load {
	m := status.View.Map
	if m == nil {
		m = &topology.Map{}
	}
	load := &Load{At: time.Now(), Slots: make([]SlotLoad, slots.Count), Shards: []ShardLoad{}, Silent: []SilentNode{}}
	if !s.last.IsZero() {
		load.Seconds = load.At.Sub(s.last).Seconds()
	}
	s.last = load.At
	for slot := range load.Slots {
		load.Slots[slot].Slot = slots.Slot(slot)
	}
	primaries := map[topology.NodeID]bool{}
	for _, shard := range m.Shards {
		primaries[shard.LastPrimary] = true
		for slot := range shard.Slots.All() {
			load.Slots[slot].Shard = shard.ID
		}
	}

	nodes := s.follow(m)
	s.askAll(ctx, nodes)
	hot := map[Key]Rates{}
	for _, node := range nodes {
		if node.err != nil {
			load.Silent = append(load.Silent, SilentNode{Node: node.Addr, Shard: node.Shard, Why: Text(node.err.Error())})
			continue
		}
		if !node.addRates(load, hot) && node.missed {
			load.Silent = append(load.Silent, SilentNode{Node: node.Addr, Shard: node.Shard, Why: "it did not answer at first, so its traffic is not known"})
		}
		if primaries[node.ID] {
			node.addData(load)
		}
		s.slow = append(s.slow, node.slowCommands()...)
	}
	s.slow = greatest(s.slow, maxListedLoad, func(c SlowCommand) int64 { return c.At.UnixMicro() })
	load.Slow = slices.Clone(s.slow)
	load.sumUp(m, hot)
	return load
}

// follow returns the members of the map's shards, and forgets all other nodes.
func (s *LoadSampler) follow(m *topology.Map) (nodes []*sampledNode) {
	gone := s.nodes
	s.nodes = map[topology.NodeID]*sampledNode{}
	for _, member := range byAddr(m.Nodes) {
		if member.Shard == 0 {
			continue
		}
		node := gone[member.ID]
		delete(gone, member.ID)
		if node == nil {
			node = new(sampledNode)
		}
		if node.Member != member.Member || node.Addr != member.Addr {
			node.disconnect()
		}
		node.Node = member
		s.nodes[member.ID] = node
		nodes = append(nodes, node)
	}
	for _, node := range gone {
		node.disconnect()
	}
	return nodes
}

// askAll begins with the nodes that answered last time, so that silent ones cannot use up their time.
func (s *LoadSampler) askAll(ctx context.Context, nodes []*sampledNode) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	queue := make(chan *sampledNode, len(nodes))
	for _, failed := range []bool{false, true} {
		for _, node := range nodes {
			if (node.err != nil) == failed {
				queue <- node
			}
		}
	}
	close(queue)
	var running sync.WaitGroup
	for range min(samplesAtOnce, len(nodes)) {
		running.Go(func() {
			for node := range queue {
				node.missed = node.err != nil
				node.err = node.ask(ctx, s.client)
				if node.err != nil {
					node.disconnect()
				}
			}
		})
	}
	running.Wait()
}

func (n *sampledNode) ask(ctx context.Context, c *Client) (err error) {
	if n.Down {
		return errors.New("it is down")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout) // AddrOf may try two addresses
	defer cancel()
	if n.conn == nil {
		n.conn, err = c.reachToSample(ctx, &n.Node)
		if err != nil {
			return err
		}
	}
	ctx, cancel = context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	text, err := n.conn.Do(ctx, topology.CmdLoad, n.now.Start, n.now.NextSlow).Text()
	if err != nil {
		return err
	}
	var counts nodeCounts
	if err := json.Unmarshal([]byte(text), &counts.LoadReport); err != nil {
		return fmt.Errorf("reading its report: %w", err)
	}
	counts.slots, err = counts.Slots.Unpack()
	if err != nil {
		return fmt.Errorf("reading its report: %w", err)
	}
	counts.Slots = nil
	n.before, n.now = n.now, counts
	return nil
}

// addRates adds the difference of the node's last two reports, unless there is none to take.
func (n *sampledNode) addRates(load *Load, hot map[Key]Rates) (added bool) {
	before, seconds := n.before, (n.now.Age - n.before.Age).Seconds()
	if before.Start != n.now.Start {
		if before.Start == 0 && n.now.Age.Seconds() > load.Seconds { // nobody knows when it did what it has counted
			return false
		}
		before, seconds = nodeCounts{}, max(n.now.Age.Seconds(), load.Seconds)
	}
	if seconds <= 0 {
		return false
	}
	earlier := before.slots
	for _, record := range n.now.slots {
		for len(earlier) > 0 && earlier[0].Slot < record.Slot {
			earlier = earlier[1:]
		}
		var from topology.Traffic
		if len(earlier) > 0 && earlier[0].Slot == record.Slot {
			from = earlier[0].Traffic
		}
		load.Slots[record.Slot].Rates.add(ratesBetween(from, record.Traffic, seconds))
	}
	followed := map[uint64]topology.Traffic{}
	for _, key := range before.HotKeys {
		followed[key.Serial] = key.Traffic
	}
	for _, key := range n.now.HotKeys {
		name, rates := load.keyOf(key.KeyName), ratesBetween(followed[key.Serial], key.Traffic, seconds)
		if rates.Work() > 0 {
			rates.add(hot[name])
			hot[name] = rates
		}
	}
	return true
}

func ratesBetween(from, to topology.Traffic, seconds float64) Rates {
	rate := func(from, to int64) float64 { return max(float64(to)-float64(from), 0) / seconds }
	return Rates{
		Commands: rate(from.Commands, to.Commands), CPU: rate(int64(from.Time), int64(to.Time)) / float64(time.Second),
		BytesIn: rate(from.In, to.In), BytesOut: rate(from.Out, to.Out),
	}
}

// addData adds what a primary holds of its shard's slots. During a move it may have others too.
func (n *sampledNode) addData(load *Load) {
	for _, record := range n.now.slots {
		if slot := &load.Slots[record.Slot]; slot.Shard == n.Shard {
			slot.Keys, slot.Memory = record.Keys, record.Memory
		}
	}
	for _, big := range n.now.BigKeys {
		if key := load.keyOf(big.KeyName); key.Shard == n.Shard {
			load.BigKeys = append(load.BigKeys, BigKey{Key: key, Type: Text(big.Type).String(), Memory: big.Memory})
		}
	}
	load.Searching = load.Searching || n.now.Searching
}

func (n *sampledNode) slowCommands() (all []SlowCommand) {
	for _, c := range n.now.Slow {
		slow := SlowCommand{At: c.At, Microseconds: c.Took.Microseconds(), Node: n.Addr, Shard: n.Shard, Client: Text(c.Client), ClientName: Text(c.Name)}
		for _, arg := range c.Args {
			slow.Args = append(slow.Args, Text(arg))
		}
		all = append(all, slow)
	}
	return all
}

func (l *Load) keyOf(k topology.KeyName) Key {
	slot := k.Slot % slots.Count
	return Key{Name: Text(k.Name), Omitted: max(k.Length-len(k.Name), 0), DB: k.DB, Slot: slot, Shard: l.Slots[slot].Shard}
}

// sumUp derives the shares and the totals from the slots, and ranks the keys.
func (l *Load) sumUp(m *topology.Map, hot map[Key]Rates) {
	for _, slot := range l.Slots {
		l.Total.add(slot.Usage)
	}
	share := func(r Rates) float64 {
		if r.Work() == 0 {
			return 0
		}
		return min(r.Work()/l.Total.Work(), 1)
	}
	l.Total.Share = share(l.Total.Rates)
	for _, shard := range m.Shards {
		sum := ShardLoad{Shard: shard.ID}
		for slot := range shard.Slots.All() {
			l.Slots[slot].Share = share(l.Slots[slot].Rates)
			sum.add(l.Slots[slot].Usage)
		}
		l.Shards = append(l.Shards, sum)
	}
	for key, rates := range hot {
		l.HotKeys = append(l.HotKeys, HotKey{Key: key, Rates: rates, Share: share(rates)})
	}
	l.HotKeys = greatest(l.HotKeys, maxListedLoad, func(key HotKey) float64 { return key.Share })
	l.BigKeys = greatest(l.BigKeys, maxListedLoad, func(key BigKey) int64 { return key.Memory })
}
