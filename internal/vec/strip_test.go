package vec

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// formsOf lists the places that the arguments of op can have.
func formsOf(op Opcode) (forms [][3]Place) {
	arity := 3
	if op < OpAdd {
		arity = 1
	} else if op < OpMulAdd {
		arity = 2
	}
	for k := range places * places * places {
		form := [3]Place{k % places, k / places % places, k / places / places}
		unusedAreZero := !slices.ContainsFunc(form[arity:], func(p Place) bool { return p != 0 })
		varies := slices.ContainsFunc(form[:arity], func(p Place) bool { return p != Scalar })
		if unusedAreZero && varies && (op != OpAtMost && op != OpAtLeast || form[0] == Scalar) {
			forms = append(forms, form)
		}
	}
	return forms
}

// runStrips runs code on random awkward numbers. Columns 0 to 3 are inputs, and it returns columns 4 and 5 with a guard entry.
func runStrips(run func(*Frame, []Instruction, int), code []Instruction, n int, seed uint64) []float64 {
	random, pool := rand.New(rand.NewPCG(seed, 1)), specialArguments()
	draw := func(x []float64) []float64 {
		for i := range x {
			if x[i] = pool[random.IntN(len(pool))]; random.IntN(4) == 0 {
				x[i] = 0 * x[i] // zeros of both signs meet often
			}
		}
		return x
	}
	frame, room := NewFrame(draw(make([]float64, 3)), 6, 1), max(n, Strip)+1
	memory := draw(make([]float64, 6*room))
	for k := range 6 {
		frame.Bind(int32(k), memory[k*room:])
	}
	run(&frame, code, n)
	return slices.Concat(memory[4*room:][:n], memory[5*room:][:n], memory[5*room-1:][:1], memory[6*room-1:])
}

func TestEveryInstructionMatchesItsTwin(t *testing.T) {
	temporary := uint32(FirstTemporary(6))
	copyOf := func(place Place, index uint32) Instruction {
		return Encode(OpOr, [3]Operand{{place, index}, {place, index}})
	}
	for op := OpEnd + 1; op <= OpSelect; op++ {
		for _, form := range formsOf(op) {
			in := Encode(op, [3]Operand{{form[0], 0}, {form[1], 1}, {form[2], 2}})
			code := []Instruction{
				copyOf(Register, 3), in, copyOf(Accumulator, 0).Storing(4),
				copyOf(Register, 3), in.Storing(temporary), copyOf(Register, 0), copyOf(Register, temporary).Storing(5), {},
			}
			for seed, n := range []int{1, Strip - 1, Strip, Strip + 1, 3*Strip + 5} {
				got, want := runStrips((*Frame).Run, code, n, uint64(seed)), runStrips((*Frame).runGo, code, n, uint64(seed))
				if !slices.EqualFunc(got, want, func(a, b float64) bool { return ulpsApart(a, b) == 0 }) {
					t.Fatalf("operation %d on %v at %d points:\n%v, want\n%v", op, form, n, got, want)
				}
			}
		}
	}
}
