package geo

import (
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

func TestAScoreKeepsAPointWithinHalfAMetre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := Point{rapid.Float64Range(-maxLongitude, maxLongitude).Draw(t, "east"), rapid.Float64Range(-maxLatitude, maxLatitude).Draw(t, "north")}
		if kept := PointOf(p.Score()); Distance(p, kept) > 0.5 {
			t.Fatalf("%v became %v", p, kept)
		}
	})
}

func TestAnyScoreIsAPlace(t *testing.T) {
	for _, score := range []float64{math.Inf(-1), -1, 0.5, 1 << 52, 1<<63 - 1024, 1e300, math.Inf(1)} {
		if p := PointOf(score); !p.Valid() {
			t.Errorf("%v is at %v", score, p)
		}
	}
}

func TestCellsHoldEveryPointOfAnAreaOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	within := func(limit float64) float64 { return limit * (2*random.Float64() - 1) }
	for range 5000 {
		size := math.Pow(10, 6*random.Float64())
		area := Area{Centre: Point{within(maxLongitude), within(70)}, East: size, North: size, Box: random.IntN(2) == 0}
		if area.Box {
			area.North *= random.Float64()
		}
		for range 20 {
			reach := size / earthRadius / degree
			p := Point{math.Remainder(area.Centre.Longitude+within(3*reach), 2*maxLongitude), area.Centre.Latitude + within(reach)}
			score, times := p.Score(), 0
			for c := range area.Cells() {
				if from, to := c.Scores(); from <= score && score < to {
					times++
				}
			}
			if _, inside := area.Contains(PointOf(score)); inside && times != 1 {
				t.Fatalf("%v is in %d cells of %+v", p, times, area)
			}
		}
	}
}

// Each area is made so that its edge just takes in a point, wherever on the map the two are.
func TestASieveKeepsThePointsOnAnEdge(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	within := func(limit float64) float64 { return limit * min(max(2.2*random.Float64()-1.1, -1), 1) }
	for range 30_000 {
		centre, reach := Point{within(maxLongitude), within(maxLatitude)}, math.Pow(10, 10*random.Float64()-7)
		score := Point{
			math.Remainder(centre.Longitude+within(reach), 2*maxLongitude),
			min(max(centre.Latitude+within(reach), -maxLatitude), maxLatitude),
		}.Score()
		p := PointOf(score)
		distance := Distance(centre, p)
		for _, area := range []Area{
			{Centre: centre, East: distance, North: distance},
			{Centre: centre, East: Distance(p, Point{centre.Longitude, p.Latitude}), North: northwards(p, centre), Box: true},
			Polygon([]Point{centre, {p.Longitude + 1e-9, p.Latitude - 1e-9}, {p.Longitude + 1e-9, p.Latitude + 1e-9}}),
		} {
			distance, inside := area.Contains(p)
			sieve := area.Sieve()
			sieve.Within(distance)
			if inside && !sieve.Passes(p) {
				t.Fatalf("%v is ruled out of %+v", p, area)
			}
			for c := range area.Cells() {
				if inside && !touchesDownTo(&sieve, c, score) {
					t.Fatalf("a cell of %v is ruled out of %+v", p, area)
				}
			}
		}
	}
}

// touchesDownTo reports whether a sieve keeps each part of a cell that has a score.
func touchesDownTo(s *Sieve, c Cell, score float64) bool {
	if from, to := c.Scores(); score < from || score >= to {
		return true
	}
	kept := s.Touches(c)
	for _, quarter := range c.Quarters() {
		kept = kept && (!c.Divisible() || touchesDownTo(s, quarter, score))
	}
	return kept
}

func TestASieveRulesOutWhatIsClearlyOutside(t *testing.T) {
	centre := Point{13.5, 52.5}
	for _, area := range []Area{{Centre: centre, East: 2000, North: 2000}, {Centre: centre, East: 2000, North: 2000, Box: true}} {
		sieve := area.Sieve()
		for _, p := range []Point{{13.53, 52.5}, {13.47, 52.5}, {13.5, 52.519}, {-166.5, 52.5}} {
			if sieve.Passes(p) || sieve.Touches(cellAt(p, 20, maxLatitude)) {
				t.Errorf("%v passes for %+v", p, area)
			}
		}
	}
}
