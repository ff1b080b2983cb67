package geo

import "math"

// Polygon returns the area within some valid points, whose edges are straight on the map. Its centre is
// their mean on the sphere, and its radius reaches the corners of the rectangle around them.
func Polygon(vertices []Point) Area {
	var x, y, z float64
	for _, v := range vertices {
		longitude, latitude := radians(v.Longitude), radians(v.Latitude)
		x += math.Cos(latitude) * math.Cos(longitude)
		y += math.Cos(latitude) * math.Sin(longitude)
		z += math.Sin(latitude)
	}
	a := Area{Centre: Point{math.Atan2(y, x) / degree, math.Atan2(z, math.Hypot(x, y)) / degree}, vertices: vertices}
	low, high := a.bounds()
	for _, corner := range [...]Point{low, high, {low.Longitude, high.Latitude}, {high.Longitude, low.Latitude}} {
		a.East = max(a.East, Distance(a.Centre, corner))
	}
	a.North = a.East
	return a
}

func boundsOf(vertices []Point) (low, high Point) {
	low, high = vertices[0], vertices[0]
	for _, v := range vertices {
		low = Point{min(low.Longitude, v.Longitude), min(low.Latitude, v.Latitude)}
		high = Point{max(high.Longitude, v.Longitude), max(high.Latitude, v.Latitude)}
	}
	return low, high
}

// encloses reports whether a line from a point to the east crosses an odd number of edges.
func encloses(vertices []Point, p Point) (inside bool) {
	from := vertices[len(vertices)-1]
	for _, to := range vertices {
		if (from.Latitude > p.Latitude) != (to.Latitude > p.Latitude) {
			crossing := to.Longitude + (from.Longitude-to.Longitude)*(p.Latitude-to.Latitude)/(from.Latitude-to.Latitude)
			inside = inside != (p.Longitude < crossing)
		}
		from = to
	}
	return inside
}

// covering returns the cell of a point, no finer than a level, whose neighbours cover the bounds. A polygon's
// centre can lie far from them, or off the map.
func covering(p Point, level int, low, high Point) Cell {
	const margin = 1e-6
	p = Point{min(p.Longitude, maxLongitude-margin), min(max(p.Latitude, -maxLatitude), maxLatitude-margin)}
	for ; ; level-- {
		c := cellAt(p, level, maxLatitude)
		from, to := c.corners()
		width, height := to.Longitude-from.Longitude, to.Latitude-from.Latitude
		if level == 1 || from.Longitude-width <= low.Longitude && to.Longitude+width >= high.Longitude &&
			from.Latitude-height <= low.Latitude && to.Latitude+height >= high.Latitude {
			return c
		}
	}
}
