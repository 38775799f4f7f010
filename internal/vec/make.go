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

// onHeap is not inlined, so that its result cannot be put on a stack, which may move.
//
//go:noinline
func onHeap(n int) []float64 { return make([]float64, n) }

// Aligned returns n zeros that start at a cache line, and stay there.
func Aligned(n int) []float64 {
	const line = 8
	x := onHeap(n + line - 1)
	skip := -uintptr(unsafe.Pointer(&x[0])) / 8 % line
	return x[skip:][:n:n]
}
