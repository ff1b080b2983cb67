package rdb

// expandLZF decompresses in to out, which is empty, and reports whether that gave exactly size bytes.
//
//	000LLLLL                    L+1 bytes follow as they are
//	LLLDDDDD DDDDDDDD           repeat L+2 bytes from D+1 bytes back
//	111DDDDD LLLLLLLL DDDDDDDD  repeat L+9 bytes from D+1 bytes back
func expandLZF(out, in []byte, size int) ([]byte, bool) {
	c := cursor{rest: in}
	for len(c.rest) > 0 && len(out) <= size {
		control := int(c.uint(1))
		count := control >> 5
		if count == 0 {
			out = append(out, c.take(uint64(control)+1)...)
			continue
		}
		if count == 7 {
			count += int(c.uint(1))
		}
		from := len(out) - (control&0x1F<<8 | int(c.uint(1))) - 1
		if from < 0 {
			return out, false
		}
		for count += 2; count > 0; { // The run may reach into the bytes that it produces.
			n := min(count, len(out)-from)
			out = append(out, out[from:from+n]...)
			count -= n
		}
	}
	return out, !c.damaged && len(out) == size
}
