package main

import (
	"bytes"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strings"
)

// The kernels are described once, in AVX2's instructions. For Arm each of those is lowered to NEON's, with the same
// rounding and the same treatment of NaN. Register Yk becomes the pair V2k and V2k+1.

// An instruction is a line of x86 assembly, with its operands in Go's order: the destination is last. A label has no op.
type instruction struct {
	op, label string
	args      []string
	liveOut   vectors
}

// vectors is a set of NEON's registers.
type vectors uint32

// accumulators are those that the strip machine keeps across a jump to the next handler.
const accumulators vectors = 1<<16 - 1

var vectorName = regexp.MustCompile(`^[XY]\d+$`)

// halves returns the registers that stand for an operand, or nil if it is not a vector register.
func halves(operand string) []int {
	if !vectorName.MatchString(operand) {
		return nil
	}
	k := 2 * number(operand[1:])
	if operand[0] == 'X' {
		return []int{k}
	}
	return []int{k, k + 1}
}

func setOf(registers ...int) (set vectors) {
	for _, r := range registers {
		set |= 1 << r
	}
	return set
}

// access returns the registers that an instruction reads, and those that it writes. Writing an X register clears the rest of its Y.
func (in *instruction) access() (read, written vectors) {
	for k, arg := range in.args {
		own, last := halves(arg), k == len(in.args)-1
		if last && own != nil {
			written = setOf(own[0], own[0]+1)
		}
		if !last || strings.HasPrefix(in.op, "VF") {
			read |= setOf(own...)
		}
	}
	if in.op == "VXORPD" && in.args[0] == in.args[1] {
		read = 0
	}
	return read, written
}

// markLive sets the registers that are still needed after each instruction of a function.
func markLive(code []instruction) {
	liveIn := make([]vectors, len(code)+1)
	for changed := true; changed; {
		changed = false
		for k := len(code) - 1; k >= 0; k-- {
			in := &code[k]
			if in.liveOut = 0; in.op != "JMP" && in.op != "RET" {
				in.liveOut = liveIn[k+1]
			}
			if strings.HasPrefix(in.op, "J") {
				if target := slices.IndexFunc(code, func(other instruction) bool { return other.label == in.args[0] }); target >= 0 {
					in.liveOut |= liveIn[target]
				} else {
					in.liveOut = accumulators
				}
			}
			read, written := in.access()
			before := liveIn[k]
			liveIn[k] = in.liveOut&^written | read
			changed = changed || liveIn[k] != before
		}
	}
}

// A lowering writes one file of Arm assembly.
type lowering struct {
	bytes.Buffer
	in      *instruction
	busy    vectors // registers that cannot serve as temporaries now
	indexed string  // the address that addressRegister holds, if any
}

// General registers beside those that stand for x86's.
const (
	addressRegister = "R16"
	scratch         = "R17"
	otherScratch    = "R19"
)

func (l *lowering) line(format string, args ...any) { fmt.Fprintf(l, "\t"+format+"\n", args...) }

// temporary returns a register that the present instruction may overwrite.
func (l *lowering) temporary() int {
	read, written := l.in.access()
	r := bits.Len32(uint32(^(l.busy | read | written | l.in.liveOut))) - 1
	if r < 0 {
		panic("NEON needs a spare register at " + l.in.op + ": keep fewer vectors live")
	}
	l.busy |= 1 << r
	return r
}

func (l *lowering) function(code []instruction) {
	markLive(code)
	for k := range code {
		switch l.in, l.busy = &code[k], 0; {
		case l.in.op == "":
			l.indexed = ""
			fmt.Fprintf(l, "\n%s:\n", l.in.label)
		case l.in.op[0] == 'V':
			l.vector(l.in.op, l.in.args)
		default:
			l.general(l.in.op, l.in.args)
		}
	}
}

// lowerToNEON returns the Arm assembly for a file that avo has written.
func lowerToNEON(text []byte) []byte {
	var l lowering
	var code []instruction
	for line := range strings.Lines(string(text) + "\nTEXT") {
		words := strings.Fields(strings.ReplaceAll(line, ",", " "))
		switch {
		case len(words) == 0 && code != nil, strings.HasPrefix(line, "// Requires"):
		case line[0] == '\t':
			code = append(code, instruction{op: words[0], args: words[1:]})
		case strings.HasSuffix(line, ":\n"):
			code = append(code, instruction{label: strings.TrimSuffix(line, ":\n")})
		default:
			if code != nil {
				l.function(code)
				l.WriteString("\n")
			}
			if code, l.indexed = nil, ""; line != "TEXT" {
				l.WriteString(strings.Replace(line, "go:build amd64", "go:build arm64", 1))
			}
		}
	}
	return append(bytes.TrimSpace(l.Bytes()), '\n')
}
