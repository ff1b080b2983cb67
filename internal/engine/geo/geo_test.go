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

func TestRangesHoldEveryPointOfAnAreaOnce(t *testing.T) {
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
			for from, to := range area.Ranges() {
				if from <= score && score < to {
					times++
				}
			}
			if _, inside := area.Contains(PointOf(score)); inside && times != 1 {
				t.Fatalf("%v is in %d ranges of %+v", p, times, area)
			}
		}
	}
}
