package engine_test

func generateString(g *generator) {
	k := g.key("string")
	switch g.IntN(2) {
	case 0:
		g.add("GET", k)
	case 1:
		g.add("SET", k, g.member())
	}
}
