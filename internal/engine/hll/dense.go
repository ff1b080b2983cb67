package hll

// dense holds each register in six bits, the lowest first. Three bytes make a group of four.
type dense []byte

const (
	registerBits = 6
	registerMask = 1<<registerBits - 1
	groupSize    = 3
	groupLen     = 4
	denseSize    = registerCount / groupLen * groupSize
)

// groupOf returns the offset of a register's group.
func groupOf(index int) int { return index / groupLen * groupSize }

func (d dense) group(at int) uint32 { return uint32(d[at]) | uint32(d[at+1])<<8 | uint32(d[at+2])<<16 }

func (d dense) get(index int) uint8 {
	return uint8(d.group(groupOf(index))>>(index%groupLen*registerBits)) & registerMask
}

func (d dense) set(index int, rank uint8) {
	at, shift := groupOf(index), index%groupLen*registerBits
	group := d.group(at)&^(registerMask<<shift) | uint32(rank)<<shift
	d[at], d[at+1], d[at+2] = byte(group), byte(group>>8), byte(group>>16)
}
