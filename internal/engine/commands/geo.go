package commands

import (
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/geo"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/longdouble"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// geoCommands treat a sorted set as an index of places.
func geoCommands() []engine.Command {
	const members, each = "key [member [member ...]]", "O(1) for each member"
	key := engine.KeyAt(1)
	return append(geoSearchCommands(), []engine.Command{
		{Name: "geoadd", Arity: -5, Flags: engine.Write | engine.DenyOOM, Keys: key.Use(engine.RW | engine.Update), ACL: engine.Geo, Run: geoadd,
			Doc: doc("key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]",
				"Adds places to a sorted set, or moves them.", "O(log N) for each member")},
		{Name: "geopos", Arity: -2, Flags: engine.ReadOnly, Keys: key, ACL: engine.Geo, Run: describePlaces(replyPoint, true),
			Doc: doc(members, "Returns the longitude and latitude of members.", each)},
		{Name: "geohash", Arity: -2, Flags: engine.ReadOnly, Keys: key, ACL: engine.Geo, Run: describePlaces(replyGeohash, false),
			Doc: doc(members, "Returns the geohashes of members.", each)},
		{Name: "geodist", Arity: -4, Flags: engine.ReadOnly, Keys: key, ACL: engine.Geo, Run: geodist,
			Doc: doc("key member1 member2 [M|KM|FT|MI]", "Returns the distance between two members.", "O(1)")},
	}...)
}

// parsePoint reads a longitude and a latitude.
func parsePoint(args [][]byte) (geo.Point, error) {
	longitude, ok1 := toScore(args[0])
	latitude, ok2 := toScore(args[1])
	p := geo.Point{Longitude: longitude, Latitude: latitude}
	switch {
	case !ok1 || !ok2:
		return p, engine.ErrNotFloat
	case !p.Valid():
		return p, engine.Errorf("ERR invalid longitude,latitude pair %s,%s", sixPlaces(longitude), sixPlaces(latitude))
	}
	return p, nil
}

// sixPlaces prints as C's %f does.
func sixPlaces(f float64) []byte {
	if math.IsInf(f, 0) {
		return zset.AppendScore(nil, f)
	}
	return strconv.AppendFloat(nil, f, 'f', 6, 64)
}

// parseUnit returns the metres in a unit.
func parseUnit(arg []byte) (float64, error) {
	switch {
	case engine.Is(arg, "m"):
		return 1, nil
	case engine.Is(arg, "km"):
		return 1000, nil
	case engine.Is(arg, "ft"):
		return 0.3048, nil
	case engine.Is(arg, "mi"):
		return 1609.34, nil
	}
	return 0, engine.Error("ERR unsupported unit provided. please use M, KM, FT, MI")
}

// GEOADD key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]
func geoadd(c *engine.Call) error {
	var o zaddOptions
	args := c.Args[2:]
	for len(args) > 0 && (engine.Is(args[0], "nx") || engine.Is(args[0], "xx") || engine.Is(args[0], "ch")) {
		o.set(args[0])
		args = args[1:]
	}
	if len(args) == 0 || len(args)%3 != 0 || o.nx && o.xx {
		return engine.ErrSyntax
	}
	items := make([]zset.Item, 0, 16)
	for ; len(args) > 0; args = args[3:] {
		p, err := parsePoint(args)
		if err != nil {
			return err
		}
		items = append(items, zset.Item{Member: args[2], Score: p.Score()})
	}
	return o.add(c, items)
}

func findPlace(e *keyspace.Entry, member []byte) (geo.Point, bool) {
	p := zset.Of(e).Find(member)
	return geo.PointOf(p.Score), p.Exists
}

// GEOPOS key [member ...], which has an array for each, and GEOHASH
func describePlaces(reply func(*engine.Call, geo.Point), arrays bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		e, err := c.Find(1, zset.Type)
		if err != nil {
			return err
		}
		c.Reply.Array(len(c.Args) - 2)
		for _, member := range c.Args[2:] {
			switch p, found := findPlace(&e, member); {
			case found:
				reply(c, p)
			case arrays:
				c.Reply.NullArray()
			default:
				c.Reply.Null()
			}
		}
		return nil
	}
}

func replyPoint(c *engine.Call, p geo.Point) {
	c.Reply.Array(2)
	for _, degrees := range [...]float64{p.Longitude, p.Latitude} {
		c.Reply.FloatText(longdouble.Of(degrees).Append(make([]byte, 0, floatRoom)))
	}
}

func replyGeohash(c *engine.Call, p geo.Point) {
	text := p.Geohash()
	c.Reply.Bulk(text[:])
}

func replyDistance(c *engine.Call, distance float64) {
	c.Reply.Bulk(longdouble.Of(distance).AppendFixed(make([]byte, 0, floatRoom), 4))
}

// GEODIST key member1 member2 [M|KM|FT|MI]
func geodist(c *engine.Call) (err error) {
	unit := 1.0
	if len(c.Args) > 5 {
		return engine.ErrSyntax
	} else if len(c.Args) == 5 {
		if unit, err = parseUnit(c.Args[4]); err != nil {
			return err
		}
	}
	e, err := c.Find(1, zset.Type)
	if err != nil {
		return err
	}
	from, found1 := findPlace(&e, c.Args[2])
	to, found2 := findPlace(&e, c.Args[3])
	if found1 && found2 {
		replyDistance(c, geo.Distance(from, to)/unit)
	} else {
		c.Reply.Null()
	}
	return nil
}
