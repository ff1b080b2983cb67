package geo

import "math"

// A Sieve tells, without trigonometry, most of the points and cells that are outside an area. It never
// rules out a point that Contains would accept.
//
// It takes the haversine formula from below: with the least cosine that a latitude in the area has, and
// with the first two terms of the sine's series.
type Sieve struct {
	centre      Point
	east, north float64 // degrees from the centre to the edge, at most
	narrowed    float64 // the least cosine
	// The haversines of the greatest distances: along a point's latitude, and in all.
	along, overall float64
}

// Sieve returns the area's sieve.
func (a Area) Sieve() Sieve {
	none := math.Inf(1)
	s := Sieve{centre: a.Centre, east: none, north: generous(a.North) / earthRadius / degree, along: none, overall: none}
	switch {
	case a.vertices != nil:
		const margin = 1e-9
		low, high := a.bounds()
		s.east = max(a.Centre.Longitude-low.Longitude, high.Longitude-a.Centre.Longitude) + margin
		s.north = max(a.Centre.Latitude-low.Latitude, high.Latitude-a.Centre.Latitude) + margin
	case a.Box:
		s.along = haversineOf(a.East)
	default:
		s.Within(a.East)
	}
	s.narrowed = math.Cos(radians(min(math.Abs(a.Centre.Latitude)+s.north, 90)))
	return s
}

// Within also rules out what is more than so many metres from the centre.
func (s *Sieve) Within(distance float64) { s.overall = min(s.overall, haversineOf(distance)) }

// generous adds far more to a distance than rounding can take from it.
func generous(metres float64) float64 { return metres*(1+1e-9) + 1e-3 }

// haversineOf returns at least the haversine of a distance's angle.
func haversineOf(metres float64) float64 {
	half := generous(metres) / earthRadius / 2
	return half * half
}

// haversineBelow returns at most the haversine of up to 180 degrees.
func haversineBelow(degrees float64) float64 {
	half := degrees * (degree / 2)
	sine := half - half*half*half*(1.0/6)
	return sine * sine
}

// Passes reports whether a point may be in the area.
func (s *Sieve) Passes(p Point) bool {
	across := math.Abs(p.Longitude - s.centre.Longitude)
	if across > maxLongitude {
		across = 2*maxLongitude - across
	}
	return s.reaches(across, math.Abs(p.Latitude-s.centre.Latitude))
}

// Touches reports whether any point of a cell may be in the area.
func (s *Sieve) Touches(c Cell) bool {
	low, high := c.corners()
	low, high = low.clamped(), high.clamped()
	gap := func(at, low, high float64) float64 { return max(low-at, at-high, 0) }
	at := s.centre.Longitude
	across := min(gap(at, low.Longitude, high.Longitude),
		gap(at-math.Copysign(2*maxLongitude, at), low.Longitude, high.Longitude))
	return s.reaches(across, gap(s.centre.Latitude, low.Latitude, high.Latitude))
}

// reaches takes the degrees of longitude and of latitude between the centre and a point.
func (s *Sieve) reaches(across, up float64) bool {
	along := s.narrowed * s.narrowed * haversineBelow(across)
	return up <= s.north && across <= s.east && along <= s.along && along+haversineBelow(up) <= s.overall
}
