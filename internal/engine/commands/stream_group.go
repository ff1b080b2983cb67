package commands

import (
	"errors"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/stream"
)

const errGroupNeedsKey engine.Error = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

func xgroupCommand() engine.Command {
	const grows = engine.Write | engine.DenyOOM
	key := engine.KeyAt(2)
	return engine.Command{Name: "xgroup", Arity: -2, ACL: engine.Stream, Doc: doc("", "Manages the consumer groups of a stream.", ""), Subcommands: []engine.Command{
		{Name: "create", Arity: -5, Flags: grows, Keys: key.Use(engine.RW | engine.Insert), ACL: engine.Stream, Run: xgroupCreate,
			Doc: doc("key group id|$ [MKSTREAM] [ENTRIESREAD count]", "Makes a group that reads the entries after an ID.", "O(log groups)")},
		{Name: "setid", Arity: -5, Flags: engine.Write, Keys: key.Use(engine.RW | engine.Update), ACL: engine.Stream, Run: xgroupSetID,
			Doc: doc("key group id|$ [ENTRIESREAD count]", "Makes a group go on after another ID.", "O(log groups)")},
		{Name: "destroy", Arity: 4, Flags: engine.Write, Keys: key.Use(engine.RW | engine.Delete), ACL: engine.Stream, Run: xgroupDestroy,
			Doc: doc("key group", "Removes a group with its consumers and pending entries.", "O(log groups)")},
		{Name: "createconsumer", Arity: 5, Flags: grows, Keys: key.Use(engine.RW | engine.Insert), ACL: engine.Stream, Run: xgroupCreateConsumer,
			Doc: doc("key group consumer", "Adds a consumer to a group.", "O(log consumers)")},
		{Name: "delconsumer", Arity: 5, Flags: engine.Write, Keys: key.Use(engine.RW | engine.Delete),
			ACL: engine.Stream, Run: xgroupDeleteConsumer,
			Doc: doc("key group consumer", "Removes a consumer and its pending entries.", "O(log n) for each of them")},
	}}
}

// groupIn returns a group of the stream at a key that need not exist.
func groupIn(e *keyspace.Entry, name []byte) (stream.Group, error) {
	if e.Exists() {
		if g, found := stream.Of(e).Group(name); found {
			return g, nil
		}
	}
	return stream.Group{}, engine.Errorf("NOGROUP No such key '%s' or consumer group '%s'", e.Key, name)
}

// findGroup reads the "key group" after a command's name.
func findGroup(c *engine.Call) (e keyspace.Entry, g stream.Group, err error) {
	if e, err = c.Find(1, stream.Type); err == nil {
		g, err = groupIn(&e, c.Args[2])
	}
	return e, g, err
}

// findSubcommandGroup reads the "key group" after a subcommand's name.
func findSubcommandGroup(c *engine.Call, noKey error) (keyspace.Entry, stream.Group, error) {
	e, err := findStream(c, 2)
	if errors.Is(err, engine.ErrNoSuchKey) {
		err = noKey
	}
	if err != nil {
		return e, stream.Group{}, err
	}
	g, found := stream.Of(&e).Group(c.Args[3])
	if !found {
		err = engine.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", c.Args[3], e.Key)
	}
	return e, g, err
}

func subcommandSyntax(c *engine.Call, command string) error {
	return engine.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", c.Args[1], command)
}

// parseGroupOptions reads the options of XGROUP CREATE and SETID.
func parseGroupOptions(c *engine.Call, creates bool) (read int64, makesStream bool, err error) {
	read = stream.Unknown
	for i := 5; i < len(c.Args) && err == nil; i++ {
		switch {
		case creates && engine.Is(c.Args[i], "mkstream"):
			makesStream = true
		case engine.Is(c.Args[i], "entriesread") && i+1 < len(c.Args):
			i++
			read, err = parseEntriesRead(c, c.Args[i])
		default:
			err = subcommandSyntax(c, "XGROUP")
		}
	}
	return read, makesStream, err
}

// parseEntriesRead takes a count that has overflowed in a log for unknown, as it would be in a snapshot.
func parseEntriesRead(c *engine.Call, arg []byte) (int64, error) {
	read, err := parseInt(arg)
	if err == nil && read < stream.Unknown && !c.Replaying() {
		err = engine.Error("ERR value for ENTRIESREAD must be positive or -1")
	}
	return max(read, stream.Unknown), err
}

// XGROUP CREATE key group id|$ [MKSTREAM] [ENTRIESREAD count]
func xgroupCreate(c *engine.Call) error {
	read, makesStream, err := parseGroupOptions(c, true)
	if err != nil {
		return err
	}
	at := stream.Position{Read: read}
	e, err := c.Find(2, stream.Type)
	switch {
	case err != nil:
	case !e.Exists() && !makesStream:
		err = errGroupNeedsKey
	case len(c.Args) > 8:
		err = subcommandSyntax(c, "XGROUP")
	case string(c.Args[4]) != "$":
		at.Delivered, err = parseID(c.Args[4], 0)
	case e.Exists():
		at.Delivered = stream.Of(&e).Last
	}
	if err != nil {
		return err
	}
	isNew := !e.Exists()
	s := stream.Of(&e)
	if _, taken := s.Group(c.Args[3]); taken {
		return engine.Error("BUSYGROUP Consumer Group name already exists")
	}
	s.AddGroup(c.Args[3], at)
	if isNew {
		c.Changed(&e, engine.Event{})
	}
	c.MetadataChanged(&e, streamEvent("xgroup-create"))
	c.Reply.OK()
	return nil
}

// XGROUP SETID key group id|$ [ENTRIESREAD count]
func xgroupSetID(c *engine.Call) error {
	read, _, err := parseGroupOptions(c, false)
	if err != nil {
		return err
	}
	e, g, err := findSubcommandGroup(c, errGroupNeedsKey)
	at := stream.Position{Read: read}
	switch {
	case err != nil:
	case len(c.Args) > 7:
		err = subcommandSyntax(c, "XGROUP")
	case string(c.Args[4]) == "$":
		at.Delivered = stream.Of(&e).Last
	default:
		at.Delivered, err = parseIDOrEnd(c.Args[4], 0)
	}
	if err != nil {
		return err
	}
	g.MoveTo(at)
	c.MetadataChanged(&e, streamEvent("xgroup-setid"))
	c.Reply.OK()
	return nil
}

// XGROUP DESTROY key group
func xgroupDestroy(c *engine.Call) error {
	e, err := c.Find(2, stream.Type)
	if err != nil {
		return err
	}
	if !e.Exists() {
		return errGroupNeedsKey
	}
	g, found := stream.Of(&e).Group(c.Args[3])
	if found {
		g.Destroy()
		c.MetadataChanged(&e, streamEvent("xgroup-destroy"))
		c.SignalReady(&e)
	}
	c.Reply.Flag(found)
	return nil
}

// XGROUP CREATECONSUMER key group consumer
func xgroupCreateConsumer(c *engine.Call) error {
	e, g, err := findSubcommandGroup(c, errGroupNeedsKey)
	if err != nil {
		return err
	}
	_, found := g.Consumer(c.Args[4])
	if !found {
		g.AddConsumer(c.Args[4], c.Now())
		c.MetadataChanged(&e, streamEvent("xgroup-createconsumer"))
	}
	c.Reply.Flag(!found)
	return nil
}

// XGROUP DELCONSUMER key group consumer
func xgroupDeleteConsumer(c *engine.Call) error {
	e, g, err := findSubcommandGroup(c, errGroupNeedsKey)
	if err != nil {
		return err
	}
	pending := 0
	if consumer, found := g.Consumer(c.Args[4]); found {
		pending = consumer.PendingCount()
		g.RemoveConsumer(consumer)
		c.MetadataChanged(&e, streamEvent("xgroup-delconsumer"))
	}
	c.Reply.Count(pending)
	return nil
}
