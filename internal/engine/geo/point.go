// Package geo maps places on the Earth to the scores of a sorted set, and areas to ranges of scores.
// A score is a geohash of 52 bits, with the same value as in Redis.
package geo

import "math"

const (
	maxLongitude = 180
	maxLatitude  = 85.05112878 // where the Web Mercator map ends
	earthRadius  = 6372797.560856
	degree       = math.Pi / 180
)

// A Point is a place, in degrees.
type Point struct{ Longitude, Latitude float64 }

// Valid reports whether the point has a score.
func (p Point) Valid() bool {
	return math.Abs(p.Longitude) <= maxLongitude && math.Abs(p.Latitude) <= maxLatitude
}

// Score returns the score of a valid point.
func (p Point) Score() float64 { return float64(cellAt(p, finest, maxLatitude).hash()) }

// PointOf returns the middle of the cell that a score names. Any score gives a valid point.
func PointOf(score float64) Point {
	var hash uint64
	switch {
	case score >= 1<<63:
		hash = 1 << 63
	case score > 0:
		hash = uint64(int64(score))
	}
	const share = 1.0 / (1 << finest)
	x, y := float64(gather(hash>>1)), float64(gather(hash))
	low, high := onMap(x*share, y*share), onMap((x+1)*share, (y+1)*share)
	return Point{(low.Longitude + high.Longitude) / 2, (low.Latitude + high.Latitude) / 2}.clamped()
}

// onMap returns the point at some shares of the map's width and height.
func onMap(x, y float64) Point {
	return Point{float64(x*(2*maxLongitude)) - maxLongitude, float64(y*(2*maxLatitude)) - maxLatitude}
}

// clamped brings a point from beyond the map's eastern or northern edge onto that.
func (p Point) clamped() Point {
	if p.Longitude > maxLongitude {
		p.Longitude = maxLongitude
	}
	if p.Latitude > maxLatitude {
		p.Latitude = maxLatitude
	}
	return p
}

// Geohash returns the point's standard geohash, whose latitudes reach the poles. A score has bits for ten
// characters; as in Redis, the eleventh is always 0.
func (p Point) Geohash() (text [11]byte) {
	const alphabet, bits, pole = "0123456789bcdefghjkmnpqrstuvwxyz", 5, 90
	hash := cellAt(p, finest, pole).hash()
	for i := range len(text) - 1 {
		text[i] = alphabet[hash>>(2*finest-bits*(i+1))%(1<<bits)]
	}
	text[len(text)-1] = alphabet[0]
	return text
}

// Distance returns the metres between two points on a sphere, by the haversine formula.
func Distance(a, b Point) float64 {
	across := math.Sin((radians(b.Longitude) - radians(a.Longitude)) / 2)
	if across == 0 {
		return northwards(a, b)
	}
	from, to := radians(a.Latitude), radians(b.Latitude)
	up := math.Sin((to - from) / 2)
	return 2 * earthRadius * math.Asin(math.Sqrt(min(up*up+math.Cos(from)*math.Cos(to)*across*across, 1)))
}

// northwards returns the metres between the latitudes of two points.
func northwards(a, b Point) float64 {
	return earthRadius * math.Abs(radians(b.Latitude)-radians(a.Latitude))
}

// radians rounds its result, so that no processor fuses it with a subtraction and finds a point apart from itself.
func radians(degrees float64) float64 { return float64(degrees * degree) }
