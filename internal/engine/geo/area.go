package geo

import (
	"iter"
	"math"
	"slices"
)

// An Area is a circle or a box around a valid point, or a Polygon.
type Area struct {
	Centre Point
	// East and North are the metres from the centre to the edge. In a circle both are the radius.
	East, North float64
	Box         bool

	vertices []Point
}

// Contains reports whether a point is in the area and, if so, its distance from the centre.
// A box's width is measured at the point's latitude.
func (a Area) Contains(p Point) (distance float64, inside bool) {
	if a.vertices != nil {
		if !encloses(a.vertices, p) {
			return 0, false
		}
		return Distance(a.Centre, p), true
	}
	if a.Box && (northwards(p, a.Centre) > a.North || Distance(p, Point{a.Centre.Longitude, p.Latitude}) > a.East) {
		return 0, false
	}
	distance = Distance(a.Centre, p)
	return distance, a.Box || distance <= a.East
}

// around has the steps east and north to a cell's neighbours, in the order in which Redis searches them.
// That is the order of a reply which is not sorted.
var around = [...][2]int{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}

// Cells yields the cells to search: the centre's, and each neighbour that the area reaches into.
func (a Area) Cells() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		low, high := a.bounds()
		middle := a.middleCell(low, high)
		if a.vertices != nil {
			middle = covering(a.Centre, middle.level, low, high)
		}
		from, to := middle.corners()
		done := make([]Cell, 0, len(around))
		for _, step := range around {
			needless := step[0] < 0 && from.Longitude < low.Longitude || step[0] > 0 && to.Longitude > high.Longitude ||
				step[1] < 0 && from.Latitude < low.Latitude || step[1] > 0 && to.Latitude > high.Latitude
			c := middle.step(step[0], step[1])
			if needless && c.level > 1 || slices.Contains(done, c) {
				continue
			}
			done = append(done, c)
			if !yield(c) {
				return
			}
		}
	}
}

// bounds returns the corners of a rectangle on the map around the area, which is widest on the side of the pole.
func (a Area) bounds() (low, high Point) {
	if a.vertices != nil {
		return boundsOf(a.vertices)
	}
	c := a.Centre
	up := a.North / earthRadius / degree
	across := a.East / earthRadius / math.Cos(radians(math.Abs(c.Latitude)+up)) / degree
	return Point{c.Longitude - across, c.Latitude - up}, Point{c.Longitude + across, c.Latitude + up}
}

// middleCell returns the cell at the centre, of a level at which its neighbours cover the bounds.
func (a Area) middleCell(low, high Point) Cell {
	c := cellAt(a.Centre, a.guessLevel(), maxLatitude)
	west, _ := c.step(-1, 0).corners()
	south, _ := c.step(0, -1).corners()
	_, east := c.step(1, 0).corners()
	_, north := c.step(0, 1).corners()
	if c.level > 1 && (west.Longitude > low.Longitude || south.Latitude > low.Latitude ||
		east.Longitude < high.Longitude || north.Latitude < high.Latitude) {
		return cellAt(a.Centre, c.level-1, maxLatitude)
	}
	return c
}

// guessLevel returns the level whose cells are a little larger than the area's radius.
func (a Area) guessLevel() int {
	const halfEquator = 20037726.37
	reach, level := a.East, -1
	if a.Box {
		reach = math.Hypot(a.East, a.North)
	}
	if reach == 0 {
		return finest
	}
	for ; reach < halfEquator; reach *= 2 {
		level++
	}
	for _, latitude := range [...]float64{66, 80} { // cells narrow towards the poles
		if math.Abs(a.Centre.Latitude) > latitude {
			level--
		}
	}
	return min(max(level, 1), finest)
}
