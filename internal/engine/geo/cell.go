package geo

import "math"

// finest is the level of the cells that scores name. They are about 60 cm wide.
const finest = 26

// A Cell is a square of the grid that cuts the map into 2^level columns and rows. The map's eastern and
// northern edges lie in a column and a row beyond those.
type Cell struct {
	x, y  uint32
	level int
}

// cellAt returns the cell of a point on a map that ends at the given latitude.
func cellAt(p Point, level int, top float64) Cell {
	n := float64(int(1) << level)
	return Cell{uint32((p.Longitude + maxLongitude) / (2 * maxLongitude) * n), uint32((p.Latitude + top) / (2 * top) * n), level}
}

// hash interleaves the column and the row, so that the cells inside a bigger one have consecutive hashes.
func (c Cell) hash() uint64 { return spread(c.x)<<1 | spread(c.y) }

// Scores returns the least score in the cell, and the least one after it.
func (c Cell) Scores() (from, to float64) {
	shift := 2 * (finest - c.level)
	return float64(c.hash() << shift), float64((c.hash() + 1) << shift)
}

// Divisible reports whether a cell has Quarters. The scores of smaller ones need not fit a float.
func (c Cell) Divisible() bool { return c.level < finest-1 }

// Quarters returns the four cells in a cell, in the order of their scores.
func (c Cell) Quarters() [4]Cell {
	x, y, level := 2*c.x, 2*c.y, c.level+1
	return [4]Cell{{x, y, level}, {x, y + 1, level}, {x + 1, y, level}, {x + 1, y + 1, level}}
}

// corners returns the south-western corner and the north-eastern one.
func (c Cell) corners() (low, high Point) {
	share := math.Float64frombits(uint64(1023-c.level) << 52) // 2^-level, without a division
	x, y := float64(c.x), float64(c.y)
	return onMap(x*share, y*share), onMap((x+1)*share, (y+1)*share)
}

// step returns a neighbour. The grid wraps around.
func (c Cell) step(east, north int) Cell {
	if east != 0 {
		c.x = (c.x + uint32(east)) % (1 << c.level)
	}
	if north != 0 {
		c.y = (c.y + uint32(north)) % (1 << c.level)
	}
	return c
}

// Each mask has runs of so many ones and zeros in turn.
const (
	runsOf1  = 0x5555555555555555
	runsOf2  = 0x3333333333333333
	runsOf4  = 0x0f0f0f0f0f0f0f0f
	runsOf8  = 0x00ff00ff00ff00ff
	runsOf16 = 0x0000ffff0000ffff
)

// spread moves each bit to twice its place.
func spread(n uint32) uint64 {
	bits := uint64(n)
	bits = (bits | bits<<16) & runsOf16
	bits = (bits | bits<<8) & runsOf8
	bits = (bits | bits<<4) & runsOf4
	bits = (bits | bits<<2) & runsOf2
	return (bits | bits<<1) & runsOf1
}

// gather undoes spread, and ignores the odd bits.
func gather(bits uint64) uint32 {
	bits &= runsOf1
	bits = (bits | bits>>1) & runsOf2
	bits = (bits | bits>>2) & runsOf4
	bits = (bits | bits>>4) & runsOf8
	bits = (bits | bits>>8) & runsOf16
	return uint32(bits | bits>>16)
}
