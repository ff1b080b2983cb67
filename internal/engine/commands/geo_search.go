package commands

import (
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/geo"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

func geoSearchCommands() []engine.Command {
	const (
		stores  = engine.Write | engine.DenyOOM
		radius  = " radius M|KM|FT|MI"
		order   = " [ASC|DESC] [COUNT count [ANY]]"
		details = order + " [WITHCOORD] [WITHDIST] [WITHHASH]"
		store   = details + " [STORE key | STOREDIST key]"
		area    = " [FROMMEMBER member | FROMLONLAT longitude latitude] <BYRADIUS" + radius + " | BYBOX width height M|KM|FT|MI" +
			" | BYPOLYGON vertices longitude latitude [longitude latitude ...]>"
		cost = "O(log N + K + M log M) for K members near the area and M in it"
	)
	key, keyAndStore := engine.KeyAt(1), engine.KeyAt(1)
	keyAndStore.Extra = geoDestination
	s := new(geoSearch)
	byPoint, byMember := s.command(optionsAfterPoint, 0), s.command(optionsAfterMember, 0)
	return []engine.Command{
		{Name: "geosearch", Arity: -7, Flags: engine.ReadOnly, Keys: key, ACL: engine.Geo, Run: s.command(2, 0),
			Doc: doc("key"+area+details, "Returns the members in a circle or a box around a centre, or in a polygon.", cost)},
		{Name: "geosearchstore", Arity: -8, Flags: stores, Keys: engine.KeyRange(1, 2).Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.Geo, Run: s.command(3, 1),
			Doc: doc("destination source"+area+order+" [STOREDIST]", "Stores the members in a circle, a box or a polygon, or their distances.", cost)},
		{Name: "georadius", Arity: -6, Flags: stores, Keys: keyAndStore.Use(engine.RO|engine.Access, engine.OW|engine.Update),
			ACL: engine.Geo, Run: byPoint,
			Doc: doc("key longitude latitude"+radius+store, "Returns or stores the members in a circle around a point.", cost)},
		{Name: "georadius_ro", Arity: -6, Flags: engine.ReadOnly, Keys: key, ACL: engine.Geo, Run: byPoint,
			Doc: doc("key longitude latitude"+radius+details, "Is GEORADIUS without STORE, and so runs on a replica.", cost)},
		{Name: "georadiusbymember", Arity: -5, Flags: stores, Keys: keyAndStore.Use(engine.RO|engine.Access, engine.OW|engine.Update),
			ACL: engine.Geo, Run: byMember,
			Doc: doc("key member"+radius+store, "Returns or stores the members in a circle around a member.", cost)},
		{Name: "georadiusbymember_ro", Arity: -5, Flags: engine.ReadOnly, Keys: key, ACL: engine.Geo, Run: byMember,
			Doc: doc("key member"+radius+details, "Is GEORADIUSBYMEMBER without STORE, and so runs on a replica.", cost)},
	}
}

// geoDestination finds the key of the last STORE or STOREDIST. No valid unit or count looks like one.
func geoDestination(args [][]byte, places []int) []int {
	storeAt := 0
	for at := optionsAfterMember; at < len(args)-1; at++ {
		if engine.Is(args[at], "store") || engine.Is(args[at], "storedist") {
			at++
			storeAt = at
		}
	}
	if storeAt == 0 {
		return places
	}
	return append(places, storeAt)
}

// GEOSEARCH, GEOSEARCHSTORE, GEORADIUS and its kin
func (s *geoSearch) command(optionsAt, storeAt int) func(*engine.Call) error {
	return func(c *engine.Call) error {
		q := geoQuery{optionsAt: optionsAt, storeAt: storeAt}
		e, err := c.Find(1+storeAt, zset.Type)
		if err != nil {
			return err
		}
		if err := q.parse(c, &e); err != nil {
			return err
		}
		defer s.forget()
		if matches := s.find(&q, zset.Of(&e)); q.storeAt > 0 {
			q.store(c, matches)
		} else {
			q.reply(c, matches)
		}
		return nil
	}
}

func (q *geoQuery) reply(c *engine.Call, matches []geoMatch) {
	details := countTrue(q.withDistance, q.withHash, q.withPoint)
	c.Reply.Array(len(matches))
	for _, m := range matches {
		if details > 0 {
			c.Reply.Array(1 + details)
		}
		c.Reply.Bulk(m.Member)
		if q.withDistance {
			replyDistance(c, m.distance)
		}
		if q.withHash {
			c.Reply.Int(int64(m.Score))
		}
		if q.withPoint {
			replyPoint(c, geo.PointOf(m.Score))
		}
	}
}

func (q *geoQuery) store(c *engine.Call, matches []geoMatch) {
	result := zsetResult{items: make([]zset.Item, 0, len(matches))}
	for _, m := range matches {
		if q.storeDistance {
			m.Score = m.distance
		}
		result.add(m.Item)
	}
	slices.SortFunc(result.items, zset.Compare)
	event := "georadiusstore"
	if q.namesArea() {
		event = "geosearchstore"
	}
	result.storeAt(c, q.storeAt, event)
}
