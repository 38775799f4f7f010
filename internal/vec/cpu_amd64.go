//go:build amd64 && !purego

package vec

import "golang.org/x/sys/cpu"

var useAssembly = cpu.X86.HasAVX2 && cpu.X86.HasFMA
