package expr

import (
	"cmp"
	"slices"

	"github.com/lehr-solver/lehr/internal/vec"
)

// fusions lists the pairs of instructions that the strip machine does in one: inner is argument arg of outer.
var fusions = []struct {
	outer, inner vec.Opcode
	arg          int
	fused        vec.Opcode
}{
	{vec.OpAdd, vec.OpMul, 1, vec.OpMulAdd}, {vec.OpAdd, vec.OpMul, 0, vec.OpMulAdd},
	{vec.OpSub, vec.OpMul, 1, vec.OpSubFrom}, {vec.OpSub, vec.OpMul, 0, vec.OpMulSub},
	{vec.OpMul, vec.OpSub, 1, vec.OpSubMul}, {vec.OpMul, vec.OpSub, 0, vec.OpSubMul},
	{vec.OpMul, vec.OpAdd, 1, vec.OpAddMul}, {vec.OpMul, vec.OpAdd, 0, vec.OpAddMul},
}

// fuse merges each instruction that has one use into that use, where the machine has an instruction for the pair.
func (c *compiler) fuse() {
	for _, id := range c.program.outputs {
		c.values[id].uses++
	}
	for id := range c.values {
		for _, a := range c.values[id].arguments() {
			c.values[a].uses++
		}
	}
	for id := range c.values {
		v := &c.values[id]
		if v.code < vec.OpAdd || v.code > vec.OpMul {
			continue
		}
		for _, f := range fusions {
			if inner := &c.values[v.args[f.arg]]; v.code == f.outer && inner.code == f.inner && inner.uses == 1 {
				v.code, v.arity, v.args = f.fused, 3, [MaxArity]int32{inner.args[0], inner.args[1], v.args[1-f.arg]}
				break
			}
		}
	}
}

// schedule puts the values in order and in stages. Calls go as early as they can, which makes the stages few and long,
// unless there are so many that their results would not fit in the cache.
func (c *compiler) schedule() {
	const mostHoisted = 128
	var calls []int32
	for id := range c.values {
		if c.values[id].kind == callValue {
			calls = append(calls, int32(id))
		}
	}
	if len(calls) <= mostHoisted {
		slices.SortStableFunc(calls, func(a, b int32) int { return cmp.Compare(c.values[a].level, c.values[b].level) })
		for _, id := range calls {
			c.scheduleUnder(id)
		}
	}
	for _, id := range c.program.outputs {
		c.scheduleUnder(id)
	}
	c.divideIntoStages()
}

// scheduleUnder appends root to the order, after what it needs. Taking the tallest argument first keeps few values live.
func (c *compiler) scheduleUnder(root int32) {
	waiting := func(v *programValue) bool { return v.kind >= stripValue && !v.scheduled }
	if !waiting(&c.values[root]) {
		return
	}
	for c.stack = append(c.stack, root); len(c.stack) > 0; {
		id, next := c.stack[len(c.stack)-1], int32(-1)
		v := &c.values[id]
		for _, a := range v.arguments() {
			if waiting(&c.values[a]) && (next < 0 || c.values[a].height > c.values[next].height) {
				next = a
			}
		}
		if next >= 0 {
			c.stack = append(c.stack, next)
			continue
		}
		c.stack = c.stack[:len(c.stack)-1]
		if v.scheduled {
			continue // a cosine, which came with its sine
		}
		v.scheduled, c.order = true, append(c.order, id)
		if v.kind == callValue && v.op == Sin {
			c.values[id+1].scheduled, c.order = true, append(c.order, id+1)
		}
	}
}

// divideIntoStages starts a stage wherever an instruction needs a call of the current one, and finds what must be stored:
// in a column if it outlives its stage's instructions, or else in a temporary unless the accumulator serves its only reader.
func (c *compiler) divideIntoStages() {
	stage, previous := int32(0), int32(-1)
	pending := func(a int32) bool { return c.values[a].kind >= callValue && c.values[a].stage == stage }
	for _, id := range c.order {
		v := &c.values[id]
		v.previous, v.lastUse = -1, id
		if v.kind == stripValue {
			if slices.ContainsFunc(v.arguments(), pending) {
				stage, previous = stage+1, -1
			}
			v.previous, previous = previous, id
		}
		v.stage, v.inColumn = stage, v.kind != stripValue
		for _, a := range v.arguments() {
			if arg := &c.values[a]; arg.kind >= stripValue && a != v.previous {
				arg.stored, arg.lastUse = true, id
				arg.inColumn = arg.inColumn || arg.stage != stage || v.kind != stripValue
			}
		}
	}
	for _, id := range c.program.outputs {
		v := &c.values[id]
		v.stored, v.inColumn, v.lastUse = true, true, -1
	}
	c.program.stages = make([]programStage, stage+1)
}

// A registerFile hands out registers, the last one freed first.
type registerFile struct {
	size int
	free []int32
}

func (r *registerFile) take() int32 {
	if last := len(r.free) - 1; last >= 0 {
		register := r.free[last]
		r.free = r.free[:last]
		return register
	}
	r.size++
	return int32(r.size - 1)
}

// allocate gives registers to the values. A column is not reused within a stage, whose strips may overlap.
func (c *compiler) allocate() {
	p := c.program
	columns, temporaries := registerFile{size: len(p.varying)}, registerFile{}
	for id := range c.values {
		if v := &c.values[id]; v.kind == spreadValue {
			scalar := &c.values[v.args[0]]
			v.register = columns.take()
			step := scalarStep{asColumn, v.register, [MaxArity]int32{scalar.register}, max(scalar.depends, 1)}
			p.scalarCode = append(p.scalarCode, step)
		}
	}
	var retired []int32
	stage := int32(0)
	release := func(v *programValue, reader int32) {
		if v.kind < stripValue || v.lastUse != reader {
			return
		}
		if v.lastUse = -1; v.inColumn {
			retired = append(retired, v.register)
		} else if v.stored {
			temporaries.free = append(temporaries.free, v.register)
		}
	}
	for _, id := range c.order {
		v := &c.values[id]
		if v.stage != stage {
			stage, columns.free, retired = v.stage, append(columns.free, retired...), retired[:0]
		}
		for _, a := range v.arguments() {
			release(&c.values[a], id)
		}
		if v.inColumn {
			v.register = columns.take()
		} else if v.stored {
			v.register = temporaries.take()
		}
		release(v, id) // a cosine that nothing reads
	}
	p.columns, p.temporaries = columns.size, temporaries.size
}

// encode writes the stages of the program.
func (c *compiler) encode() {
	p := c.program
	code := make([]vec.Instruction, 0, len(c.order)+len(p.stages))
	order := c.order
	for s := range p.stages {
		stage := &p.stages[s]
		for ; len(order) > 0 && c.values[order[0]].stage == int32(s); order = order[1:] {
			switch v := &c.values[order[0]]; v.kind {
			case stripValue:
				code = append(code, c.instruction(v))
			case callValue:
				column := func(k uint8) int32 { return c.values[v.args[min(k, v.arity-1)]].register }
				stage.calls = append(stage.calls, columnCall{v.op, v.register, column(0), column(1), column(2), column(3)})
			default:
				stage.calls[len(stage.calls)-1].y = v.register
			}
		}
		if len(code) > 0 {
			code = append(code, vec.Instruction{})
			stage.code, code = code, code[len(code):]
		}
	}
	for i, id := range p.outputs {
		if p.outputs[i] = c.values[id].register; c.values[id].kind == inputValue {
			p.passed = append(p.passed, int32(i))
		}
	}
	p.scalars = slices.Clone(c.scalars)
}

func (c *compiler) instruction(v *programValue) vec.Instruction {
	var args [3]vec.Operand
	for i, a := range v.arguments() {
		if a != v.previous {
			args[i] = c.operand(&c.values[a])
		}
	}
	in := vec.Encode(v.code, args)
	if v.stored {
		return in.Storing(c.operand(v).Index)
	}
	return in
}

func (c *compiler) operand(v *programValue) vec.Operand {
	switch {
	case v.kind == scalarValue:
		return vec.Operand{Place: vec.Scalar, Index: uint32(v.register)}
	case v.inColumn:
		return vec.Operand{Place: vec.Register, Index: uint32(v.register)}
	}
	return vec.Operand{Place: vec.Register, Index: uint32(vec.FirstTemporary(c.program.columns)) + uint32(v.register)}
}
