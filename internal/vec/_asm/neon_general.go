package main

import (
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func number(text string) int {
	n, err := strconv.ParseInt(strings.TrimPrefix(text, "$"), 0, 64)
	if err != nil && text != "" {
		panic(err)
	}
	return int(n)
}

// general returns the Arm name of a general register. Any other operand is spelled alike on both.
func general(operand string) string {
	if k := slices.Index([]string{"AX", "CX", "DX", "BX", "SP", "BP", "SI", "DI"}, operand); k >= 0 {
		return fmt.Sprint("R", k)
	}
	return operand
}

var memory = regexp.MustCompile(`^(-?\d*)\((\w+)\)(?:\((\w+)\*(\d)\))?$`)

// address returns a register and an offset for an operand in memory.
func (l *lowering) address(operand string) (base string, offset int) {
	const savedLink = 8 // bytes at the bottom of a frame
	parts, wanted := memory.FindStringSubmatch(operand), operand
	switch {
	case parts == nil:
	case parts[2] == "SP":
		return "RSP", number(parts[1]) + savedLink
	case parts[3] == "":
		return general(parts[2]), number(parts[1])
	default:
		offset, wanted = number(parts[1]), operand[len(parts[1]):]
	}
	switch {
	case l.indexed == wanted:
	case parts == nil:
		l.line("MOVD $%s, %s", operand, addressRegister)
	default:
		l.line("ADD %s<<%d, %s, %s", general(parts[3]), bits.TrailingZeros(uint(number(parts[4]))), general(parts[2]), addressRegister)
	}
	l.indexed = wanted
	return addressRegister, offset
}

// at spells an operand that is some bytes further on in memory.
func (l *lowering) at(operand string, further int) string {
	if strings.HasSuffix(operand, "(FP)") || !strings.Contains(operand, "(") {
		return general(operand)
	}
	base, offset := l.address(operand)
	return fmt.Sprintf("%d(%s)", offset+further, base)
}

// alike lists the instructions that take the same operands on both. Arithmetic sets the flags, as on x86.
var alike = map[string]string{
	"MOVQ": "MOVD", "MOVL": "MOVWU", "MOVBQZX": "MOVBU", "ADDQ": "ADDS", "SUBQ": "SUBS", "ANDQ": "ANDS", "SHLQ": "LSL",
	"IMULQ": "MUL", "TESTQ": "TST", "TESTL": "TSTW",
}

// branches lists the conditional jumps. A borrow sets x86's carry, and clears Arm's.
var branches = map[string]string{
	"JEQ": "BEQ", "JZ": "BEQ", "JNE": "BNE", "JNZ": "BNE", "JG": "BGT", "JGT": "BGT", "JGE": "BGE", "JL": "BLT", "JLT": "BLT",
	"JLE": "BLE", "JCS": "BLO",
}

// general lowers an instruction that is not one of AVX's.
func (l *lowering) general(op string, args []string) {
	var first, last string
	if len(args) > 0 {
		first, last = general(args[0]), general(args[len(args)-1])
	}
	switch op {
	case "RET":
		l.line("RET")
	case "JMP":
		if first != args[0] {
			first = "(" + first + ")"
		}
		l.line("JMP %s", first)
	case "CMPQ", "CMPL":
		l.line("%s %s, %s", map[string]string{"CMPQ": "CMP", "CMPL": "CMPW"}[op], last, first)
	case "XORQ", "XORL": // only ever of a register with itself
		l.line("MOVD ZR, %s", last)
	case "INCQ":
		l.line("ADDS $1, %s", last)
	case "DECQ":
		l.line("SUBS $1, %s", last)
	case "IMUL3Q":
		l.line("MOVD %s, %s", first, scratch)
		l.line("MUL %s, %s, %s", scratch, general(args[1]), last)
	case "CMOVQGT", "CMOVQHI":
		l.line("CSEL %s, %s, %s, %[3]s", op[len("CMOVQ"):], first, last)
	case "LEAQ":
		base, offset := l.address(args[0])
		l.line("ADD $%d, %s, %s", offset, base, last)
	case "PREFETCHT0", "PREFETCHT1":
		base, offset := l.address(args[0]) // Arm takes only offsets that are whole words ahead
		l.line("PRFM %d(%s), PLDL%dKEEP", max(offset, 0)&^7, base, 1+number(op[len("PREFETCHT"):]))
		return
	case "MOVSD", "MOVSS":
		l.line("FMOV%s %s, %s", op[len("MOVS"):], l.scalar(args[0]), l.scalar(args[1]))
	default:
		if branch, ok := branches[op]; ok {
			l.line("%s %s", branch, first)
		} else if same, ok := alike[op]; ok {
			l.line("%s %s, %s", same, l.at(args[0], 0), l.at(args[1], 0))
		} else {
			panic("NEON is not written for " + op)
		}
	}
	l.indexed = ""
}

// scalar spells the low lane of a vector register, or any other operand.
func (l *lowering) scalar(operand string) string {
	if own := halves(operand); own != nil {
		return fmt.Sprint("F", own[0])
	}
	return l.at(operand, 0)
}
