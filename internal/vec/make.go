package vec

import "unsafe"

// hugePage is the size of a transparent huge page.
const hugePage = 2 << 20

// Make returns n zeros. A large slice is put on huge pages where the system allows, which saves page faults and TLB misses.
func Make[T float32 | float64 | int32](n int) []T {
	x := make([]T, n)
	if size := n * int(unsafe.Sizeof(x[0])); size >= hugePage {
		bytes := unsafe.Slice((*byte)(unsafe.Pointer(&x[0])), size)
		adviseHuge(bytes)
	}
	return x
}
