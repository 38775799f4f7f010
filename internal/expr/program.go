package expr

// Block is the most points that one Run takes.
const Block = 256

// An Input is a variable of a Program. A uniform input has one value for a whole Run.
type Input struct {
	Var     *Node
	Uniform bool
}

// Varying returns inputs that have a value at each point.
func Varying(vars ...*Node) []Input {
	inputs := make([]Input, len(vars))
	for i, v := range vars {
		inputs[i].Var = v
	}
	return inputs
}

// A Program evaluates expressions by blocks of points. It is immutable.
type Program struct {
	inputs  []Input
	outputs []int
	nodes   []*Node
	args    [][3]int
	source  []int
	used    Set
}

// Compile returns the program that computes the outputs. A variable that is not among the inputs is NaN.
func Compile(inputs []Input, outputs []*Node) *Program {
	p := &Program{inputs: append([]Input(nil), inputs...), used: SetOf(outputs...)}
	index, source := map[*Node]int{}, map[*Node]int{}
	for i, in := range inputs {
		source[in.Var] = i + 1
	}
	Walk(func(n *Node) {
		var args [3]int
		for i, a := range n.Args {
			args[i] = index[a]
		}
		index[n] = len(p.nodes)
		p.nodes, p.args, p.source = append(p.nodes, n), append(p.args, args), append(p.source, source[n]-1)
	}, outputs...)
	for _, n := range outputs {
		p.outputs = append(p.outputs, index[n])
	}
	return p
}

// Uses reports whether Run reads that input.
func (p *Program) Uses(input int) bool { return p.inputs[input].Var.Uses(p.used) }

// A Machine runs a Program. It serves one goroutine.
type Machine struct {
	program   *Program
	registers [][Block]float64
	out       [][]float64
}

// Machine returns a new machine for p.
func (p *Program) Machine() *Machine {
	return &Machine{p, make([][Block]float64, len(p.nodes)), make([][]float64, len(p.outputs))}
}

// Run evaluates the outputs at n <= Block points. It reads in[i][:n], or in[i][0] of a uniform input.
// The results are read-only, may alias the inputs, and are valid until the next Run.
func (m *Machine) Run(n int, in [][]float64) [][]float64 {
	p := m.program
	for k, node := range p.nodes {
		dst, source := m.registers[k][:n], p.source[k]
		switch {
		case source >= 0 && !p.inputs[source].Uniform:
			copy(dst, in[source][:n])
		case len(node.Args) == 0:
			x := node.Value
			if source >= 0 {
				x = in[source][0]
			} else if node.Op == Var {
				x = node.Eval(nil)
			}
			for i := range dst {
				dst[i] = x
			}
		default:
			a, b, c := &m.registers[p.args[k][0]], &m.registers[p.args[k][1]], &m.registers[p.args[k][2]]
			for i := range dst {
				dst[i] = node.Op.apply(a[i], b[i], c[i])
			}
		}
	}
	for i, k := range p.outputs {
		m.out[i] = m.registers[k][:n]
	}
	return m.out
}
