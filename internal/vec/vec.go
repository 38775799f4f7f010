// Package vec holds the loops over slices that the solvers spend their time in.
// The destination comes first and sets the length; it may be the same slice as a source.
//
// Each kernel has a portable twin. Its AVX2 and NEON forms are generated from the module in _asm, and run where
// useAssembly holds.
package vec

//go:generate go run -C _asm .
