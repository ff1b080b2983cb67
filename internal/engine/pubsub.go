package engine

import (
	"maps"
	"slices"

	"github.com/slotkv/slotkv/internal/format/glob"
	"github.com/slotkv/slotkv/internal/format/resp"
)

type topicKind int

const (
	channels topicKind = iota
	patterns
	shardChannels
	topicKinds
)

// prefix returns what the words subscribe, unsubscribe and message start with for this kind.
func (k topicKind) prefix() string { return [topicKinds]string{"", "p", "s"}[k] }

// A ShardHost is a Host that can pass on a message of SPUBLISH while no log does, as at a replica.
type ShardHost interface {
	// ShardPublished is like Host.Published.
	ShardPublished(channel, message []byte)
}

// An outgoing message is for other nodes.
type outgoing struct {
	kind          topicKind
	channel, text []byte
}

func (e *Engine) passOn(m outgoing) {
	if m.kind == channels {
		e.options.Host.Published(m.channel, m.text)
	} else if host, ok := e.options.Host.(ShardHost); ok {
		host.ShardPublished(m.channel, m.text)
	}
}

type subscribers map[*Session]struct{}

type pubsub struct {
	topics [topicKinds]map[string]subscribers

	// A session's messages to itself wait here, so that they do not land inside the reply being written.
	deferred    resp.Writer
	deferredFor *Session

	headRoom [256]byte // for the start of a message that is being delivered

	relaying bool // the message has passed another node's gate, and tells nothing of the data here
}

func (p *pubsub) init() {
	for kind := range p.topics {
		p.topics[kind] = map[string]subscribers{}
	}
}

func (p *pubsub) subscribe(s *Session, kind topicKind, name string) {
	if _, has := s.topics[kind][name]; !has {
		if s.topics[kind] == nil {
			s.topics[kind] = map[string]struct{}{}
		}
		if p.topics[kind][name] == nil {
			p.topics[kind][name] = subscribers{}
		}
		s.topics[kind][name], p.topics[kind][name][s] = struct{}{}, struct{}{}
		s.subscriptions++
	}
	confirm(s, kind, "subscribe", &name)
}

func (p *pubsub) remove(s *Session, kind topicKind, name string) {
	if _, has := s.topics[kind][name]; !has {
		return
	}
	delete(s.topics[kind], name)
	delete(p.topics[kind][name], s)
	if len(p.topics[kind][name]) == 0 {
		delete(p.topics[kind], name)
	}
	s.subscriptions--
}

func (p *pubsub) unsubscribe(s *Session, kind topicKind, name string) {
	p.remove(s, kind, name)
	confirm(s, kind, "unsubscribe", &name)
}

// confirm writes a push, which a client gets even if it has turned its replies off.
func confirm(s *Session, kind topicKind, verb string, name *string) {
	w := s.pushes()
	w.Push(3)
	w.String(kind.prefix() + verb)
	if name != nil {
		w.String(*name)
	} else {
		w.Null()
	}
	if sharded := len(s.topics[shardChannels]); kind == shardChannels {
		w.Count(sharded)
	} else {
		w.Count(s.subscriptions - sharded)
	}
}

// Publish delivers a message that was published on another node.
func (e *Engine) Publish(channel, message []byte) { e.relay(channels, channel, message) }

// ShardPublish is Publish for a shard channel.
func (e *Engine) ShardPublish(channel, message []byte) { e.relay(shardChannels, channel, message) }

func (e *Engine) relay(kind topicKind, channel, message []byte) {
	e.pubsub.relaying = true
	e.publish(kind, channel, message)
	e.pubsub.relaying = false
	e.wakeAll()
}

func (e *Engine) publish(kind topicKind, channel, message []byte) (receivers int) {
	receivers = e.deliver(e.pubsub.topics[kind][string(channel)], kind, channel, message)
	if kind == shardChannels && receivers > 0 {
		e.countDelivery(channel, message, receivers)
	}
	if kind == channels {
		for name, to := range e.pubsub.topics[patterns] {
			if pattern := []byte(name); matchesChannel(pattern, channel) {
				receivers += e.deliver(to, patterns, pattern, channel, message)
			}
		}
	}
	return receivers
}

// matchesChannel differs from the matching of keys as Valkey's does: not even "*" matches the empty name.
func matchesChannel(pattern, channel []byte) bool {
	if len(channel) == 0 {
		return len(pattern) == 0
	}
	return glob.Match(pattern, channel)
}

func (e *Engine) deliver(to subscribers, kind topicKind, words ...[]byte) int {
	if len(to) == 0 {
		return 0
	}
	// All but the message, which may be large, is spelt out once.
	last := len(words) - 1
	head := resp.Writer{Buf: e.pubsub.headRoom[:0]}
	head.String([topicKinds]string{"message", "pmessage", "smessage"}[kind])
	for _, word := range words[:last] {
		head.Bulk(word)
	}
	for s := range to {
		s.Served = s.Served || !e.pubsub.relaying
		out := e.Tell(s)
		out.Push(1 + len(words))
		out.Raw(head.Buf)
		out.Bulk(words[last])
	}
	return len(to)
}

// Tell returns where to write, during a command, a message that a session has not asked for. It leaves
// in order with the session's replies, once the command's effects are safe.
func (e *Engine) Tell(s *Session) *resp.Writer {
	e.wake(s)
	if s != e.running {
		return s.pushes()
	}
	e.pubsub.deferredFor = s
	e.pubsub.deferred.RESP3 = s.Reply.RESP3
	e.pubsub.deferred.Room = s.room
	if s.scripting { // which may have switched the protocol
		e.pubsub.deferred.RESP3 = e.script.callerRESP3
	}
	return &e.pubsub.deferred
}

func (p *pubsub) deliverDeferred() {
	p.deferredFor.pushes().Raw(p.deferred.Buf)
	p.deferredFor, p.deferred = nil, resp.Writer{}
}

func pubsubCommands() []Command {
	const (
		open      = PubSub | Loading | Stale
		listening = open | NoScript | Subscribed
	)
	routed := Keys{First: 1, Last: -1, Step: 1, Channels: true}
	return []Command{
		{Name: "subscribe", Arity: -2, Flags: listening, channels: allChannels, Run: subscribe(channels),
			Doc: Doc{"channel [channel ...]", "Listens to channels.", "O(N) in channels"}},
		{Name: "psubscribe", Arity: -2, Flags: listening, channels: allPatterns, Run: subscribe(patterns),
			Doc: Doc{"pattern [pattern ...]", "Listens to the channels that match patterns.", "O(N) in patterns"}},
		{Name: "ssubscribe", Arity: -2, Flags: listening, Keys: routed, channels: allChannels, Run: subscribe(shardChannels),
			Doc: Doc{"channel [channel ...]", "Listens to shard channels.", "O(N) in channels"}},
		{Name: "unsubscribe", Arity: -1, Flags: listening, Run: unsubscribe(channels),
			Doc: Doc{"[channel ...]", "Stops listening to some channels, or to all.", "O(N) in channels"}},
		{Name: "punsubscribe", Arity: -1, Flags: listening, Run: unsubscribe(patterns),
			Doc: Doc{"[pattern ...]", "Stops listening to some patterns, or to all.", "O(N) in patterns"}},
		{Name: "sunsubscribe", Arity: -1, Flags: listening, Keys: routed, Run: unsubscribe(shardChannels),
			Doc: Doc{"[channel ...]", "Stops listening to some shard channels, or to all.", "O(N) in channels"}},
		{Name: "publish", Arity: 3, Flags: open | Fast | Publishes | Replayable, channels: firstChannel, Run: publish,
			Doc: Doc{"channel message", "Sends a message to a channel's listeners on all nodes.", "O(N) in listeners and patterns"}},
		{Name: "spublish", Arity: 3, Flags: open | Fast | Publishes | Replayable, channels: firstChannel, Run: shardPublish,
			Keys: Keys{First: 1, Last: 1, Step: 1, Channels: true},
			Doc:  Doc{"channel message", "Sends a message to a shard channel's listeners.", "O(N) in listeners"}},
		{Name: "pubsub", Arity: -2, Doc: Doc{Summary: "Describes this node's subscriptions."}, Subcommands: []Command{
			{Name: "channels", Arity: -2, Flags: open, Run: listTopics(channels),
				Doc: Doc{"[pattern]", "Lists the channels that have listeners.", "O(N) in channels"}},
			{Name: "shardchannels", Arity: -2, Flags: open, Run: listTopics(shardChannels),
				Doc: Doc{"[pattern]", "Lists the shard channels that have listeners.", "O(N) in shard channels"}},
			{Name: "numsub", Arity: -2, Flags: open, Run: countSubscribers(channels),
				Doc: Doc{"[channel ...]", "Counts the listeners of channels.", "O(N) in channels"}},
			{Name: "shardnumsub", Arity: -2, Flags: open, Run: countSubscribers(shardChannels),
				Doc: Doc{"[channel ...]", "Counts the listeners of shard channels.", "O(N) in channels"}},
			{Name: "numpat", Arity: 2, Flags: open, Run: countPatterns,
				Doc: Doc{"", "Counts the patterns that have listeners.", "O(1)"}},
		}},
	}
}

func subscribe(kind topicKind) func(*Call) error {
	return func(c *Call) error {
		if kind == shardChannels && !c.MayBlock() {
			return Error("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client")
		}
		for _, name := range c.Args[1:] {
			c.engine.pubsub.subscribe(c.session, kind, string(name))
		}
		return nil
	}
}

func unsubscribe(kind topicKind) func(*Call) error {
	return func(c *Call) error {
		var names []string
		for _, name := range c.Args[1:] {
			names = append(names, string(name))
		}
		if names == nil {
			names = slices.Sorted(maps.Keys(c.session.topics[kind]))
		}
		if names == nil {
			confirm(c.session, kind, "unsubscribe", nil)
		}
		for _, name := range names {
			c.engine.pubsub.unsubscribe(c.session, kind, name)
		}
		return nil
	}
}

// In a cluster the host forwards the message to every node. Otherwise the log takes it to the replicas.
func publish(c *Call) error {
	c.Reply.Count(c.engine.publish(channels, c.Args[1], c.Args[2]))
	if !c.Sharded() {
		c.unlogged = true
	} else if !c.Replaying() {
		c.forward(channels)
	}
	return nil
}

// A primary's log takes the message to the rest of its shard. At a replica the host must.
func shardPublish(c *Call) error {
	c.Reply.Count(c.engine.publish(shardChannels, c.Args[1], c.Args[2]))
	c.unlogged = true
	if c.Sharded() && !c.Logging() {
		c.forward(shardChannels)
	}
	return nil
}

func listTopics(kind topicKind) func(*Call) error {
	return func(c *Call) error {
		if len(c.Args) > 3 {
			return Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try PUBSUB HELP.", c.Args[1])
		}
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(c.engine.pubsub.topics[kind])), func(name string) bool {
			return len(c.Args) == 3 && !matchesChannel(c.Args[2], []byte(name))
		})
		c.Reply.Strings(names...)
		return nil
	}
}

func countSubscribers(kind topicKind) func(*Call) error {
	return func(c *Call) error {
		c.Reply.Array(2 * len(c.Args[2:]))
		for _, name := range c.Args[2:] {
			c.Reply.Bulk(name)
			c.Reply.Count(len(c.engine.pubsub.topics[kind][string(name)]))
		}
		return nil
	}
}

func countPatterns(c *Call) error {
	c.Reply.Count(len(c.engine.pubsub.topics[patterns]))
	return nil
}
