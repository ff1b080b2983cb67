package geo

// finest is the level of the cells that scores name. They are about 60 cm wide.
const finest = 26

// A cell is a square of the grid that cuts the map into 2^level columns and rows. The map's eastern and
// northern edges lie in a column and a row beyond those.
type cell struct {
	x, y  uint32
	level int
}

// cellAt returns the cell of a point on a map that ends at the given latitude.
func cellAt(p Point, level int, top float64) cell {
	n := float64(int(1) << level)
	return cell{uint32((p.Longitude + maxLongitude) / (2 * maxLongitude) * n), uint32((p.Latitude + top) / (2 * top) * n), level}
}

// hash interleaves the column and the row, so that the cells inside a bigger one have consecutive hashes.
func (c cell) hash() uint64 { return spread(c.x)<<1 | spread(c.y) }

// scores returns the least score in the cell, and the least one after it.
func (c cell) scores() (from, to float64) {
	shift := 2 * (finest - c.level)
	return float64(c.hash() << shift), float64((c.hash() + 1) << shift)
}

// corners returns the south-western corner and the north-eastern one.
func (c cell) corners() (low, high Point) {
	n := float64(int(1) << c.level)
	at := func(x, y float64) Point {
		return Point{float64(x/n*(2*maxLongitude)) - maxLongitude, float64(y/n*(2*maxLatitude)) - maxLatitude}
	}
	return at(float64(c.x), float64(c.y)), at(float64(c.x)+1, float64(c.y)+1)
}

// step returns a neighbour. The grid wraps around.
func (c cell) step(east, north int) cell {
	if east != 0 {
		c.x = (c.x + uint32(east)) % (1 << c.level)
	}
	if north != 0 {
		c.y = (c.y + uint32(north)) % (1 << c.level)
	}
	return c
}

// masks[i] has runs of 2^i ones and zeros in turn.
var masks = [...]uint64{0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0xffffffff}

// spread moves each bit to twice its place.
func spread(n uint32) uint64 {
	bits := uint64(n)
	for i := len(masks) - 2; i >= 0; i-- {
		bits = (bits | bits<<(1<<i)) & masks[i]
	}
	return bits
}

// gather undoes spread, and ignores the odd bits.
func gather(bits uint64) uint32 {
	bits &= masks[0]
	for i, mask := range masks[1:] {
		bits = (bits | bits>>(1<<i)) & mask
	}
	return uint32(bits)
}
