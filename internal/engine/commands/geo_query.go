package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/geo"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// Where the options of GEORADIUSBYMEMBER and of GEORADIUS begin.
const optionsAfterMember, optionsAfterPoint = 5, 6

// A geoQuery is the arguments of a search. The command's entry gives the first two fields.
type geoQuery struct {
	optionsAt, storeAt int

	area geo.Area
	unit float64 // in metres

	order                                  int // 1 for the nearest first, -1 for the farthest, or 0
	count                                  int64
	anyWillDo, storeDistance               bool
	withDistance, withHash, withPoint      bool
	fromMember, fromPoint, byRadius, byBox bool
	byPolygon                              bool
}

// namesArea reports whether options give the area, as in GEOSEARCH.
func (q *geoQuery) namesArea() bool { return q.optionsAt < optionsAfterMember }

func (q *geoQuery) parse(c *engine.Call, e *keyspace.Entry) (err error) {
	switch {
	case q.optionsAt == optionsAfterPoint:
		q.area.Centre, err = parsePoint(c.Args[2:])
		if err == nil {
			err = q.parseRadius(c.Args[4:])
		}
	case q.optionsAt == optionsAfterMember && e.Exists():
		if err = q.centreOn(e, c.Args[2]); err == nil {
			err = q.parseRadius(c.Args[3:])
		}
	}
	for at := q.optionsAt; at < len(c.Args) && err == nil; at++ {
		if !q.setFlag(c.Args[at]) {
			var values int
			values, err = q.parseOption(c, e, at)
			at += values
		}
	}
	if err != nil {
		return err
	}
	if q.count > 0 && q.order == 0 && !q.anyWillDo {
		q.order = 1
	}
	return q.check(c)
}

func (q *geoQuery) setFlag(word []byte) bool {
	switch {
	case engine.Is(word, "withdist"):
		q.withDistance = true
	case engine.Is(word, "withhash"):
		q.withHash = true
	case engine.Is(word, "withcoord"):
		q.withPoint = true
	case engine.Is(word, "any"):
		q.anyWillDo = true
	case engine.Is(word, "asc"):
		q.order = 1
	case engine.Is(word, "desc"):
		q.order = -1
	case engine.Is(word, "storedist") && q.namesArea() && q.storeAt > 0:
		q.storeDistance = true
	default:
		return false
	}
	return true
}

// parseOption reads an option that has values, and returns their number.
func (q *geoQuery) parseOption(c *engine.Call, e *keyspace.Entry, at int) (n int, err error) {
	values := c.Args[at+1:]
	is := func(word string, needs int) bool { return len(values) >= needs && engine.Is(c.Args[at], word) }
	switch {
	case is("count", 1):
		q.count, err = parseInt(values[0])
		if err == nil && q.count <= 0 {
			err = engine.Error("ERR COUNT must be > 0")
		}
		return 1, err
	case !q.namesArea() && c.Command.Flags&engine.Write != 0 && (is("store", 1) || is("storedist", 1)):
		q.storeAt, q.storeDistance = at+1, is("storedist", 1)
		return 1, nil
	case !q.namesArea():
	case is("bypolygon", 2) && !q.fromMember && !q.fromPoint && !q.byRadius && !q.byBox:
		q.byPolygon = true
		return q.parsePolygon(values)
	case q.byPolygon:
	case is("frommember", 1) && !q.fromPoint:
		q.fromMember = true
		return 1, q.centreOn(e, values[0])
	case is("fromlonlat", 2) && !q.fromMember:
		q.fromPoint = true
		q.area.Centre, err = parsePoint(values)
		return 2, err
	case is("byradius", 2) && !q.byBox:
		q.byRadius = true
		return 2, q.parseRadius(values)
	case is("bybox", 3) && !q.byRadius:
		q.byBox = true
		return 3, q.parseBox(values)
	}
	return 0, engine.ErrSyntax
}

// centreOn accepts any member if the key is missing, for then nothing is found.
func (q *geoQuery) centreOn(e *keyspace.Entry, member []byte) error {
	centre, found := findPlace(e, member)
	q.area.Centre = centre
	if !found && e.Exists() {
		return engine.Errorf("ERR member %s does not exist", beforeNUL(member))
	}
	return nil
}

// parseRadius reads a radius and its unit.
func (q *geoQuery) parseRadius(args [][]byte) (err error) {
	radius, ok := toScore(args[0])
	switch {
	case !ok:
		return engine.Error("ERR need numeric radius")
	case radius < 0:
		return engine.Error("ERR radius cannot be negative")
	}
	q.unit, err = parseUnit(args[1])
	q.area.East = radius * q.unit
	q.area.North = radius * q.unit
	return err
}

// parseBox reads a width, a height and their unit.
func (q *geoQuery) parseBox(args [][]byte) (err error) {
	width, isWidth := toScore(args[0])
	height, isHeight := toScore(args[1])
	switch {
	case !isWidth:
		return engine.Error("ERR need numeric width")
	case !isHeight:
		return engine.Error("ERR need numeric height")
	case width < 0 || height < 0:
		return engine.Error("ERR height or width cannot be negative")
	}
	q.unit, err = parseUnit(args[2])
	q.area.East = width * q.unit / 2
	q.area.North = height * q.unit / 2
	q.area.Box = true
	return err
}

// parsePolygon reads a number of vertices and those, and returns how many arguments that took.
func (q *geoQuery) parsePolygon(args [][]byte) (int, error) {
	n, err := parseInt(args[0])
	switch {
	case err != nil || n != int64(int32(n)):
		return 0, engine.Error("ERR invalid number of vertices")
	case n < 3 || 2*n >= int64(len(args)):
		return 0, engine.Error("ERR GEOSEARCH BYPOLYGON must have at least 3 vertices")
	}
	vertices := make([]geo.Point, n)
	for i := range vertices {
		if vertices[i], err = parsePoint(args[1+2*i:]); err != nil {
			return 0, err
		}
	}
	q.area, q.unit = geo.Polygon(vertices), 1
	return 1 + 2*len(vertices), nil
}

func (q *geoQuery) check(c *engine.Call) error {
	switch {
	case q.storeAt > 0 && (q.withDistance || q.withHash || q.withPoint):
		what := "STORE option in GEORADIUS"
		if q.namesArea() {
			what = "GEOSEARCHSTORE"
		}
		return engine.Errorf("ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", what)
	case q.namesArea() && !q.fromMember && !q.fromPoint && !q.byPolygon:
		return engine.Errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", c.Args[0])
	case q.namesArea() && !q.byRadius && !q.byBox && !q.byPolygon:
		return engine.Errorf("ERR exactly one of BYRADIUS, BYBOX and BYPOLYGON can be specified for %s", c.Args[0])
	case q.anyWillDo && q.count == 0:
		return engine.Error("ERR the ANY argument requires COUNT argument")
	}
	return nil
}
