package commands_test

import "math"

func generateGeo(g *generator) {
	k := g.ownKey("geo")
	switch g.IntN(13) {
	case 0, 1, 2:
		places := g.some(g.pick(1, 8, g.spread).(int), func() any { return []any{g.point(), g.member()} })
		g.add("GEOADD", k, g.maybe(g.shuffled(g.maybe("NX"), g.maybe("xx"), g.maybe("CH"))), places)
	case 3:
		g.add(g.pick("GEOPOS", "GEOHASH", "ZREM"), k, g.some(3, g.member))
	case 4:
		g.add("GEODIST", k, g.member(), g.member(), g.maybe(g.unit()))
	case 5, 6:
		g.add("GEOSEARCH", k, g.geoOptions(g.area(), g.area()[:g.pick(0, 0, 0, 0, 0, 1).(int)]))
	case 7:
		g.add("GEOSEARCH", k, g.geoOptions(g.area()[g.IntN(2):], "ASC", "WITHDIST", "WITHCOORD"))
	case 8, 9:
		g.add(g.pick([]any{g.pick("GEORADIUS", "GEORADIUS_RO"), k, g.point()},
			[]any{g.pick("GEORADIUSBYMEMBER", "GEORADIUSBYMEMBER_RO"), k, g.member()}), g.length(), g.unit(), g.geoOptions())
	case 10:
		size := g.pick(0.1, 3.0).(float64)
		vertex := func() any { return []any{13.4 + size*(2*g.Float64()-1), 52.5 + size*(2*g.Float64()-1)} }
		vertices := append(g.some(5, vertex), vertex())
		add := g.add
		if g.compared { // Valkey misses members of a polygon that damage has made very wide.
			add = g.addIntact
		}
		add(g.pick("GEOSEARCH", []any{"GEOSEARCHSTORE", g.ownKey("geo")}), k, g.geoOptions([]any{"BYPOLYGON", len(vertices), vertices}))
	default:
		const distances = key("{a}distances") // whose last digits depend on the C library
		to := g.ownKey("geo")
		g.add(g.pick(
			[]any{"GEOSEARCHSTORE", to, k, g.geoOptions(g.area())},
			[]any{"GEOSEARCHSTORE", distances, k, g.geoOptions(g.area(), "STOREDIST")},
			[]any{"GEORADIUS", k, g.point(), g.length(), g.unit(), g.geoOptions([]any{"STORE", to})},
			[]any{"GEORADIUSBYMEMBER", k, g.member(), g.length(), g.unit(), g.geoOptions([]any{"STOREDIST", distances})},
		))
		g.addIntact("ZRANGE", distances, 0, -1)
		g.forget(distances)
	}
}

// point returns a longitude and a latitude: anywhere, in a town, by the date line, near a pole, or off the map.
func (g *generator) point() []any {
	near := func(degrees, by float64) float64 { return degrees + by*(2*g.Float64()-1) }
	return g.pick(
		[]any{near(0, 180), near(0, 85)},
		[]any{near(13.4, 0.1), near(52.5, 0.1)},
		[]any{near(13.4, 3), near(52.5, 3)},
		[]any{math.Remainder(near(180, 1), 360), near(0, 1)},
		[]any{near(0, 180), near(-82, 3)},
		g.pick([]any{near(0, 181), near(0, 86)}, []any{g.pick(180, -180), near(0, 1)}, []any{near(0, 1), 85.05112878}),
	).([]any)
}

func (g *generator) unit() any { return g.pick("m", "km", "KM", "mi", "ft") }

func (g *generator) length() any {
	return g.pick(0, 1, 100, g.Float64()*math.Pow10(g.IntN(8)), g.IntN(5000))
}

// area returns the options of GEOSEARCH for a centre and for a shape.
func (g *generator) area() []any {
	return []any{
		g.pick([]any{"FROMMEMBER", g.member()}, []any{"FROMLONLAT", g.point()}),
		g.pick([]any{"BYRADIUS", g.length(), g.unit()}, []any{"BYBOX", g.length(), g.length(), g.unit()}),
	}
}

func (g *generator) geoOptions(given ...any) []any {
	return g.shuffled(append(given, g.maybe(g.pick("ASC", "desc")), g.maybe("COUNT", g.count(), g.maybe("ANY")),
		g.maybe(g.some(3, func() any { return g.pick("WITHDIST", "WITHHASH", "WITHCOORD") })))...)
}
