//go:build !amd64 || purego

package vec

const (
	useAVX2    = false
	noAssembly = "vec: this build has no assembly"
)
