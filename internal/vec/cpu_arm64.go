//go:build arm64 && !purego

package vec

// Every Arm processor of 64 bits has NEON.
const useAssembly = true
