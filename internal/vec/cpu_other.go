//go:build !(amd64 || arm64) || purego

package vec

const (
	useAssembly = false
	noAssembly  = "vec: this build has no assembly"
)
