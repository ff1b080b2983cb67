package commands_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/engine/geo"
)

// A search splits crowded cells and narrows to the nearest. The model measures the way to every member.
func TestGeosearchInACrowdFindsWhatMeasuringAllDoes(t *testing.T) {
	type place struct {
		name  string
		point geo.Point
	}
	c, random := enginetest.Standalone(t).Client(), rand.New(rand.NewPCG(1, 2))
	for _, town := range []geo.Point{{Longitude: 13.4, Latitude: 52.5}, {Longitude: 180}, {Latitude: -70}} {
		near := func() geo.Point {
			return geo.Point{Longitude: math.Remainder(town.Longitude+random.NormFloat64()/10, 360), Latitude: town.Latitude + random.NormFloat64()/10}
		}
		c.Do("DEL", "g")
		var places []place
		for i := range 3000 {
			p := near()
			places = append(places, place{fmt.Sprint("p", i), geo.PointOf(p.Score())})
			c.Do("GEOADD", "g", fmt.Sprint(p.Longitude), fmt.Sprint(p.Latitude), places[i].name)
		}
		for range 40 {
			size, count, order := 20_000*random.Float64(), 1+random.IntN(1<<random.IntN(12)), random.IntN(2)
			area := geo.Area{Centre: near(), East: size, North: size, Box: random.IntN(2) == 0}
			shape := fmt.Sprint("BYRADIUS ", size)
			if area.Box {
				shape = fmt.Sprint("BYBOX ", 2*size, 2*size)
			}
			var want, got []float64
			distances := map[string]float64{}
			for _, p := range places {
				if distance, inside := area.Contains(p.point); inside {
					want = append(want, distance)
					distances[p.name] = distance
				}
			}
			slices.Sort(want)
			if order == 1 {
				slices.Reverse(want)
			}
			command := fmt.Sprintln("GEOSEARCH g FROMLONLAT", area.Centre.Longitude, area.Centre.Latitude, shape, "m COUNT", count, []string{"ASC", "DESC"}[order])
			for _, member := range c.Do(strings.Fields(command)...).Items {
				got = append(got, distances[member.Text])
			}
			if !slices.Equal(got, want[:min(count, len(want))]) {
				t.Fatalf("%sfinds %d of %d, or in a wrong order", command, len(got), len(want))
			}
		}
	}
}
