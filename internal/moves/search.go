package moves

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/sample"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A searcher runs a plan on a block of points. It lists the discrete choices at each, and for each of those finds the best
// continuous choice, or with a temperature a rule that integrates over it. Every step works on blocks of trials.
type searcher struct {
	*plan
	how       Resolution
	fields    []Field
	averagers []*Averager

	machines    struct{ early, report *expr.Machine }
	energies    [2]*expr.Machine
	bounds      []*expr.Machine
	in          [][]float64 // of the programs
	room        [][]float64 // behind those of them that are gathered
	trial       [][]float64 // as an Averager takes it
	given       [][]float64 // the inputs of early
	atPoints    [][]float64 // the outputs of early
	heat        gibbs.Heat
	soft        int // 1 with a temperature
	only        []float64
	provisional bool
	deferred    bool
	done        <-chan struct{}
	stopped     bool

	queues           []*lanes // by variable: partial choices that wait to be extended by it; and last, whole ones
	local            []*line  // by continuous variable
	scan             scanner
	models           []quadratic // by lane
	stepping, trying []int32
	nodes            []integrator

	atoms   atoms
	blame   [][]float64 // by variable, then by point: a choice that was tried, or one that gave NaN
	broken  []bool      // by point: some choice gave NaN
	results [][]float64
}

// lanes are up to a block of choices, each at one of the points.
type lanes struct {
	point   []int32
	choice  [][]float64 // by variable, in the order of the spec
	measure []float64   // of the reference, without the density of a Gaussian
	index   []int32     // among the combinations of the discrete variables

	energy, noise []float64
	reference     []float64 // the log-density of the reference, or -Inf for a choice that is not available
	onEnd         []uint8   // a bit for each continuous variable that is on an end of its range
}

func newLanes(variables int) *lanes {
	own := newColumns(4)
	return &lanes{
		choice: newColumns(variables), measure: own[0], energy: own[1], noise: own[2], reference: own[3],
		index: make([]int32, expr.Block), onEnd: make([]uint8, expr.Block),
	}
}

// atoms are the policy of the latest Run: choices with their probabilities, in the order of the points.
type atoms struct {
	point                   []int32
	choice                  [][]float64
	weight, energy, measure []float64 // measure is the logarithm of that of the reference
	index                   []int32
}

func (pl *plan) searcher(how Resolution, fields []Field) *searcher {
	count := len(pl.variables)
	s := &searcher{plan: pl, how: how, fields: fields, blame: newColumns(count), broken: make([]bool, expr.Block)}
	s.machines.early, s.machines.report = pl.early.Machine(), pl.report.Machine()
	for _, a := range how.Mesh.Axes {
		s.given = append(s.given, a.Nodes, a.Nodes[len(a.Nodes)-1:])
	}
	for k, program := range pl.energy {
		if program != nil {
			s.energies[k] = program.Machine()
		}
	}
	for _, mean := range pl.means {
		s.averagers = append(s.averagers, mean.Averager(how.Order))
	}
	for j, v := range pl.variables {
		if s.bounds, s.queues = append(s.bounds, v.bounds.Machine()), append(s.queues, newLanes(count)); j >= pl.discrete {
			s.local, s.nodes = append(s.local, newLine(count)), append(s.nodes, integrator{})
		}
	}
	if len(s.local) > 0 {
		s.models = make([]quadratic, expr.Block)
	}
	s.queues, s.room = append(s.queues, newLanes(count)), newColumns(pl.fixed+count+4*len(pl.means)+2)
	s.in, s.atoms.choice, s.results = slices.Clone(s.room), make([][]float64, count), newColumns(len(pl.spec.Means)+1)
	return s
}

func (s *searcher) SetProvisional(provisional bool) { s.provisional = provisional }
func (s *searcher) StopOn(done <-chan struct{})     { s.done = done }
func (s *searcher) Stopped() bool                   { return s.stopped }
func (s *searcher) Deferred() bool                  { return s.deferred }
func (s *searcher) Slack() []float64                { return nil }
func (s *searcher) Unproven() bool                  { return len(s.local) > 0 && !s.how.Listed }

// extremeTemperature keeps the inverse temperature finite and above 0, so that a Q of +Inf always rules a choice out.
const extremeTemperature = 1e100

// begin computes what it can of n points.
func (s *searcher) begin(n int, in [][]float64, heat gibbs.Heat) {
	s.given = append(s.given[:2*len(s.how.Mesh.Axes)], in...)
	s.atPoints, s.heat, s.soft, s.deferred, s.stopped = s.machines.early.Run(n, s.given), heat, 0, false, false
	if heat.Temperature > 0 {
		s.soft = 1
	}
	s.in[len(s.in)-2][0] = min(max(1/heat.Temperature, 1/extremeTemperature), extremeTemperature)
	s.in[len(s.in)-1][0] = heat.Prior
	clear(s.broken)
}

// find sets the atoms of the points from first up to end.
func (s *searcher) find(first, end int) {
	a, start := &s.atoms, s.queues[0]
	a.point, a.weight, a.energy, a.measure, a.index = a.point[:0], a.weight[:0], a.energy[:0], a.measure[:0], a.index[:0]
	for k := range a.choice {
		a.choice[k] = a.choice[k][:0]
	}
	for i := first; i < end; i++ {
		if s.only == nil || s.only[i] != 0 {
			start.measure[len(start.point)], start.index[len(start.point)] = 1, 0
			start.point = append(start.point, int32(i))
		}
	}
	s.only = nil
	for level := range s.queues {
		s.flush(level)
	}
}

// push extends lane i of a level by a value of its variable.
func (s *searcher) push(level, i int, value, measure float64, index int32) {
	from, to := s.queues[level], s.queues[level+1]
	k := len(to.point)
	for _, v := range s.variables[:level] {
		to.choice[v.place][k] = from.choice[v.place][i]
	}
	to.choice[s.variables[level].place][k], to.measure[k], to.index[k] = value, from.measure[i]*measure, index
	if to.point = append(to.point, from.point[i]); len(to.point) == expr.Block {
		s.flush(level + 1)
	}
}

// flush empties the queue of a level.
func (s *searcher) flush(level int) {
	l := s.queues[level]
	select {
	case <-s.done:
		s.stopped = true
	default:
	}
	switch all := ascending[:len(l.point)]; {
	case len(all) == 0 || s.stopped:
	case level < s.discrete:
		s.enumerate(level)
	case level == len(s.variables):
		clear(l.onEnd)
		s.evaluate(l, all)
		s.keep(l)
	case s.soft == 1:
		s.integrate(level)
	default:
		s.minimize(level, l)
		s.keep(l)
	}
	l.point = l.point[:0]
}

// wholeRounding is how far from a whole number the end of a range may be, and still count as one.
const wholeRounding = 1e-9

// enumerate extends each lane of a level by every value of its variable.
func (s *searcher) enumerate(level int) {
	v, l := &s.variables[level], s.queues[level]
	if v.Kind == gibbs.Finite {
		for i := range l.point {
			for k, x := range v.Values {
				s.push(level, i, x, v.Weights[k], l.index[i]*int32(len(v.Values))+int32(k))
			}
		}
		return
	}
	bounds := s.boundsAt(level, l, ascending[:len(l.point)])
	copy(l.energy, bounds[outLo])
	copy(l.noise, bounds[outHi])
	for i := range l.point {
		lo := math.Ceil(l.energy[i] - wholeRounding)
		hi := min(l.noise[i]+wholeRounding, lo+maxCombinations)
		for x := lo; x <= hi; x++ {
			s.push(level, i, x+0, 1, l.index[i]*int32(hi-lo+1)+int32(x-lo))
		}
	}
}

// load sets the inputs of a program for some of the lanes, but for those of the moves.
func (s *searcher) load(program *expr.Program, l *lanes, which []int32, from []int32, points int) {
	for k, column := range s.atPoints {
		if k < points || program.Uses(k) {
			gather(s.room[k], column, from)
		}
	}
	for k, column := range l.choice {
		gather(s.room[s.fixed+k], column, which)
	}
}

// origins returns the points of some of the lanes.
func (s *searcher) origins(l *lanes, which []int32) []int32 {
	s.scan.from = s.scan.from[:0]
	for _, i := range which {
		s.scan.from = append(s.scan.from, l.point[i])
	}
	return s.scan.from
}

// boundsAt returns the outputs of the bounds of a level's variable, for some of the lanes. They are valid until the next call
// of any program.
func (s *searcher) boundsAt(level int, l *lanes, which []int32) [][]float64 {
	s.load(s.variables[level].bounds, l, which, s.origins(l, which), 0)
	return s.bounds[level].Run(len(which), s.in)
}

// trials returns the latest that were loaded, as an Averager takes them.
func (s *searcher) trials() [][]float64 {
	if s.trial == nil {
		s.trial = slices.Concat(s.room[:len(s.problem.Vars())], s.room[s.fixed:][:len(s.variables)])
	}
	return s.trial
}

// run applies a program to some of the lanes, with the means of the moves.
func (s *searcher) run(program *expr.Program, machine *expr.Machine, l *lanes, which []int32) [][]float64 {
	from := s.origins(l, which)
	s.load(program, l, which, from, len(s.problem.Vars()))
	for k, w := range s.averagers {
		in := s.in[s.fixed+len(s.variables)+4*k:]
		w.Gain(in[0], s.fields[k], from, s.trials())
		in[1], in[2] = w.Paid, w.Share
		own, share := s.fields[k].Own(), max(valueNoise, s.how.Precision)
		for i, point := range from {
			in[3][i] = share * own[point]
		}
	}
	return machine.Run(len(which), s.in)
}

// evaluate sets the energy of some of the lanes. It is +Inf for a choice that is not available.
func (s *searcher) evaluate(l *lanes, which []int32) {
	out := s.run(s.energy[s.soft], s.energies[s.soft], l, which)
	for k, i := range which {
		energy, barred := out[outEnergy][k], out[outBarred][k] != 0
		for _, w := range s.averagers {
			barred = barred || w.Blocked[k] > 0 && w.Move.Optional()
		}
		if l.noise[i], l.reference[i] = out[outNoise][k], out[outReference][k]; barred {
			energy, l.reference[i] = math.Inf(1), math.Inf(-1)
		}
		if !(energy < math.Inf(1)) {
			if point := l.point[i]; !s.broken[point] {
				s.broken[point] = math.IsNaN(energy) && l.onEnd[i] == 0 // as in package gibbs, NaN on an end only rules that out
				for place, column := range l.choice {
					s.blame[place][point] = column[i]
				}
			}
			energy = math.Inf(1)
		}
		l.energy[i] = energy
	}
}

// keep adds whole lanes to the atoms. At temperature 0 only the best at each point stays, and the first of those that tie.
func (s *searcher) keep(l *lanes) {
	a := &s.atoms
	for i, point := range l.point {
		energy, k := l.energy[i], len(a.point)-1
		switch {
		case s.soft == 0 && k >= 0 && a.point[k] == point:
			if energy < a.energy[k] {
				a.energy[k] = energy
				for place, column := range l.choice {
					a.choice[place][k] = column[i]
				}
			}
			continue
		case s.soft == 1:
			if energy -= math.Log(l.measure[i]); s.heat.Logits != nil {
				energy -= s.heat.Prior * s.heat.Logits[point][l.index[i]]
			}
			a.measure = append(a.measure, math.Log(l.measure[i])+l.reference[i])
		}
		a.point, a.energy, a.index = append(a.point, point), append(a.energy, energy), append(a.index, l.index[i])
		for place, column := range l.choice {
			a.choice[place] = append(a.choice[place], column[i])
		}
	}
}

// weigh gives the atoms their probabilities, and each point its divergence from the reference measure on the choices that are
// available there. A point with none gets NaN.
func (s *searcher) weigh(kl []float64) {
	a := &s.atoms
	a.weight = slices.Grow(a.weight, len(a.point))[:len(a.point)]
	vec.Fill(kl, math.NaN())
	for first, end := 0, 0; first < len(a.point); first = end {
		for end < len(a.point) && a.point[end] == a.point[first] {
			end++
		}
		energy, weight := a.energy[first:end], a.weight[first:end]
		least := slices.Min(energy)
		if math.IsInf(least, 1) || s.broken[a.point[first]] {
			clear(weight)
			continue
		}
		if weight[0], kl[a.point[first]] = 1, 0; s.soft == 0 {
			continue
		}
		total, available, combinations, counted := 0.0, 0.0, 0.0, int32(-1)
		for i, x := range energy {
			weight[i] = math.Exp(least - x)
			total, available = total+weight[i], available+math.Exp(a.measure[first+i])
			if a.measure[first+i] > math.Inf(-1) && a.index[first+i] != counted {
				combinations, counted = combinations+1, a.index[first+i]
			}
		}
		divergence, logTotal, logAvailable := 0.0, math.Log(total), math.Log(available)
		for i := range weight {
			weight[i] /= total
			if measure := &a.measure[first+i]; weight[i] > 0 && available > 0 {
				*measure -= logAvailable
				divergence += weight[i] * (least - energy[i] - logTotal - *measure)
			}
		}
		if kl[a.point[first]] = divergence; s.problem.Counting {
			kl[a.point[first]] -= math.Log(max(combinations, 1))
		}
	}
}

// negligible is the probability below which an atom is left out of means and rows.
const negligible = 1e-15

// eachBlock puts the atoms that matter in lanes, with their probabilities as the measure, and visits those.
func (s *searcher) eachBlock(wanted []float64, visit func(l *lanes, all []int32)) {
	a, l := &s.atoms, s.queues[0]
	for k, point := range a.point {
		if i := len(l.point); a.weight[k] > negligible && (wanted == nil || wanted[point] > 0) {
			l.point, l.measure[i] = append(l.point, point), a.weight[k]
			for place, column := range a.choice {
				l.choice[place][i] = column[k]
			}
		}
		if len(l.point) == expr.Block || k == len(a.point)-1 && len(l.point) > 0 {
			visit(l, ascending[:len(l.point)])
			l.point = l.point[:0]
		}
	}
}

func (s *searcher) Run(n int, in [][]float64, heat gibbs.Heat) (means [][]float64, kl []float64) {
	s.begin(n, in, heat)
	s.find(0, n)
	for k := range s.results {
		s.results[k] = s.results[k][:n]
		clear(s.results[k])
	}
	means, kl = s.results[:len(s.spec.Means)], s.results[len(s.spec.Means)]
	s.weigh(kl)
	s.eachBlock(nil, func(l *lanes, all []int32) {
		for k, column := range s.run(s.report, s.machines.report, l, all)[:len(means)] {
			for i, point := range l.point {
				means[k][point] += l.measure[i] * column[i]
			}
		}
	})
	for i, divergence := range kl {
		for k := 0; k < len(means) && math.IsNaN(divergence); k++ {
			if means[k][i], kl[i] = math.Inf(1), 0; s.broken[i] || s.stopped {
				means[k][i] = math.NaN()
			}
		}
	}
	if !s.spec.Soft {
		return means, nil
	}
	return means, kl
}

func (s *searcher) collect(r *Rows, c *Collector, k int, wanted []float64) {
	spline := s.fields[k].(*Spline)
	c.begin(spline)
	s.eachBlock(wanted, func(l *lanes, all []int32) {
		if s.soft == 1 { // each atom counts at its own rate
			rates := s.run(s.report, s.machines.report, l, all)[len(s.spec.Means)+2+k]
			for i := range all {
				l.measure[i] *= rates[i]
			}
		} else {
			s.load(s.report, l, all, l.point, len(s.problem.Vars()))
		}
		c.add(s.averagers[k], spline, l.point, s.trials(), l.measure)
	})
	c.finish(r, spline)
}

func (s *searcher) Atoms(in [][]float64, k int, heat gibbs.Heat) *gibbs.Atoms {
	s.begin(k+1, in, heat)
	s.find(k, k+1)
	s.weigh(s.results[len(s.spec.Means)][:k+1])
	a := &s.atoms
	out := &gibbs.Atoms{Weight: slices.Clone(a.weight), LogDensity: make([]float64, len(a.weight))}
	for _, column := range a.choice {
		out.Action = append(out.Action, slices.Clone(column))
	}
	for i := range a.measure {
		out.LogDensity[i] = math.Log(max(a.weight[i], math.SmallestNonzeroFloat64)) - max(a.measure[i], -math.MaxFloat32)
	}
	out.Prior = s.column(nil, len(s.spec.Means)+1, k, out)
	return out
}

func (s *searcher) costs(q []float64, in [][]float64, k int, atoms *gibbs.Atoms) []float64 {
	s.begin(k+1, in, gibbs.Heat{})
	return s.column(q, len(s.spec.Means), k, atoms)
}

// column appends one output of the report for some atoms at point k. That of an atom with no weight may be 0.
func (s *searcher) column(dst []float64, output, k int, atoms *gibbs.Atoms) []float64 {
	l := s.queues[0]
	for first := 0; first < len(atoms.Weight); first += expr.Block {
		n := min(expr.Block, len(atoms.Weight)-first)
		l.point = append(l.point, slices.Repeat([]int32{int32(k)}, n)...)
		for place, column := range atoms.Action {
			copy(l.choice[place], column[first:])
		}
		for i, x := range s.run(s.report, s.machines.report, l, ascending[:n])[output] {
			if atoms.Weight[first+i] == 0 && !(math.Abs(x) < math.Inf(1)) {
				x = 0
			}
			dst = append(dst, x)
		}
		l.point = l.point[:0]
	}
	return dst
}

func (s *searcher) explain(k int) error {
	point, choice := sample.Row(s.atPoints[:len(s.problem.Vars())], k), sample.Row(s.blame, k)
	for _, w := range s.averagers {
		if err := w.find(slices.Concat(point, choice)); err != nil {
			return err
		}
	}
	if len(s.means) == 0 || s.means[0].Move.Rate != nil {
		return s.problem.Explain(point, choice)
	}
	return s.problem.Fault(s.key, "%s has no choice of finite cost at %s", s.key, s.problem.Describe(point))
}
