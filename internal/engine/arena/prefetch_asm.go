//go:build amd64 || arm64

package arena

import "unsafe"

//go:noescape
func prefetch(p unsafe.Pointer)

//go:noescape
func prefetchAll(base *byte, offsets []Ref)
