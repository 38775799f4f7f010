package learn

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/nn"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/vec"
)

// A family is a kind of network, in sizes that can be grown into one another.
type family struct {
	name         string
	takes, needs kind                          // of features
	suits        func(p *problem.Problem) bool // nil for every problem
	sizes        func(p *problem.Problem, inputs []feature) []nn.Shape
}

const (
	summary    = clock | radius | shape | mode | payoff
	everything = summary | scalar | member
)

// families lists them in the order in which they are tried, cheapest first.
var families = []family{
	{name: "radial polynomial", takes: clock | radius, sizes: polynomial},
	{name: "payoff", takes: clock | mode | payoff, needs: payoff, sizes: dense},
	{name: "rivals", takes: clock | mode | payoff | rival, needs: rival, sizes: dense},
	{name: "radial", takes: summary, sizes: dense},
	{name: "quadratic", takes: clock | mode | scalar | member, sizes: polynomial},
	{name: "pooled", takes: summary | pooled | scalar, sizes: dense, suits: hasSites},
	{name: "convolutional", takes: everything, sizes: local(true), suits: hasSites},
	{name: "local", takes: everything, sizes: local(false), suits: hasSites},
	denseFamily,
}

var denseFamily = family{name: "dense", takes: everything, sizes: dense}

// The sizes of networks.
const (
	mostTerms       = 1400 // of a polynomial
	mostTermsBeside = 280  // of the quadratic beside two layers
	timeDegree      = 7    // of a polynomial in time
	leastTimeDegree = 4    // to which that is lowered before products of states are left out
	leastSites      = 4    // the shortest vector for which neighbors mean something
	mostLocalUnits  = 800  // in the one layer of a local network

	// With a number of inputs between these, the narrowest dense network is too narrow to help, and the next is still cheap.
	fewInputs, manyInputs = 3, 40
)

// The widths through which networks grow: of the two dense layers, and the units for each site.
var (
	denseWidths  = [][2]int{{8, 8}, {12, 12}, {20, 16}, {28, 20}, {40, 24}, {52, 28}}
	localWidths  = []int{2, 4, 8, 14}
	sharedWidths = []int{6, 12, 24}
)

// Features that vary by less than constantShare of their mean are constant, and those whose correlation is within
// repeatGap of ±1 are the same.
const constantShare, repeatGap = 1e-9, 1e-10

// A size is one shape of a family, with what it costs.
type size struct {
	nn.Shape
	network
}

// polynomial returns the quadratics in the inputs, with coefficients that are polynomials in time.
func polynomial(p *problem.Problem, inputs []feature) []nn.Shape {
	degree := 0
	if p.Horizon > 0 {
		degree = timeDegree
	}
	return []nn.Shape{{Inputs: len(inputs), Terms: quadratics(inputs, degree, mostTerms)}}
}

// quadratics returns the monomials up to that degree in time and 2 in the other inputs. To stay within the budget it keeps
// only products of inputs that are near each other in the list, taken as a cycle.
func quadratics(inputs []feature, degree, budget int) (terms [][]int) {
	first := 0
	if len(inputs) > 0 && inputs[0].kind == clock {
		first = 1
	}
	n := len(inputs) - first
	budget /= first*degree + 1
	if short := 1 + n + n*(n+1)/2 - budget; short > 0 && first*degree > leastTimeDegree {
		return quadratics(inputs, degree-1, budget*(degree+1))
	}
	plain := [][]int{{}}
	for i := range n {
		plain = append(plain, []int{first + i})
	}
	for gap := 0; gap <= n/2 && (gap == 0 || len(plain)+n <= budget); gap++ {
		for i := range n {
			if j := (i + gap) % n; 2*gap < n || i < j {
				plain = append(plain, []int{first + min(i, j), first + max(i, j)})
			}
		}
	}
	for power := range first*degree + 1 {
		for _, term := range plain {
			terms = append(terms, append(make([]int, power), term...))
		}
	}
	return terms
}

// dense returns two full layers, beside a quadratic.
func dense(_ *problem.Problem, inputs []feature) (shapes []nn.Shape) {
	if len(inputs) == 0 {
		return nil
	}
	terms := quadratics(inputs, 1, mostTermsBeside)
	for _, widths := range denseWidths {
		shapes = append(shapes, nn.Shape{Inputs: len(inputs), First: widths[0], Second: widths[1], Terms: terms})
	}
	if len(inputs) > fewInputs && len(inputs) < manyInputs {
		return shapes[1:]
	}
	return shapes
}

// sites returns the length that the problem's vectors share, or 0.
func sites(p *problem.Problem) (length int) {
	for _, name := range stateNames(p) {
		if name.Size > 1 && length > 0 && name.Size != length {
			return 0
		}
		if name.Size > 1 {
			length = name.Size
		}
	}
	return length
}

func hasSites(p *problem.Problem) bool { return sites(p) >= leastSites }

// local returns one layer whose units each see one place in the vectors, its two neighbors, and all that is not a member.
func local(shared bool) func(*problem.Problem, []feature) []nn.Shape {
	return func(p *problem.Problem, inputs []feature) (shapes []nn.Shape) {
		n := sites(p)
		var common, members []int
		for k, in := range inputs {
			if in.kind == member {
				members = append(members, k)
			} else {
				common = append(common, k)
			}
		}
		if len(members) == 0 || len(members)%n != 0 {
			return nil
		}
		s := nn.Shape{Inputs: len(inputs), Sites: n, Shared: shared, Terms: [][]int{{}}}
		for _, k := range common {
			s.Terms = append(s.Terms, []int{k})
		}
		for site := range n {
			window := slices.Clone(common)
			for vector := range slices.Chunk(members, n) {
				window = append(window, vector[(site+n-1)%n], vector[site], vector[(site+1)%n])
			}
			s.Windows = append(s.Windows, window)
		}
		counts := localWidths
		if shared {
			counts = sharedWidths
		}
		for _, count := range counts {
			if s.First = count * n; s.First <= mostLocalUnits {
				shapes = append(shapes, s)
			}
		}
		return shapes
	}
}

// design returns a family's design and the sizes that fit the memory, with inputs standardized over the points.
// It leaves out features that are constant or repeat an earlier one.
func (t *trainer) design(a Ansatz, f family, points [][]float64) (Design, []size) {
	d := Design{Ansatz: a, Family: f.name, Gain: t.gain}
	if f.suits != nil && !f.suits(t.p) ||
		f.needs != 0 && !slices.ContainsFunc(a.derived, func(x feature) bool { return x.kind == f.needs }) {
		return d, nil
	}
	var taken []feature
	var standard [][]float64
	all := d.features(t.p)
	values := t.evaluate(points, nodesOf(all)...)
	shared := t.vectorInputs(all, values)
	for k, x := range all {
		mean, sd := moments(values[k])
		if x.kind&f.takes == 0 || !(sd > constantShare*math.Abs(mean)) {
			continue
		}
		shift(values[k], -mean)
		repeats := func(earlier []float64) bool {
			return math.Abs(vec.Dot(earlier, values[k])) > (1-repeatGap)*float64(len(points))*sd*rootMeanSquare(earlier)
		}
		if x.kind&summary != 0 && slices.ContainsFunc(standard, repeats) {
			continue
		}
		in := Input{k, mean, sd}
		if x.kind == member {
			in.Shift, in.Scale = shared[x.state].Shift, shared[x.state].Scale
		}
		taken, standard, d.Inputs = append(taken, x), append(standard, values[k]), append(d.Inputs, in)
	}
	var sizes []size
	for k, shape := range f.sizes(t.p, taken) {
		s := size{shape, newNetwork(shape, taken)}
		if s.weights > 2*mostWeights || k > 0 && s.weights > mostWeights || !t.fits(s, false) {
			break
		}
		sizes = append(sizes, s)
	}
	return d, sizes
}

// vectorInputs returns, by state, one shift and scale for all the members of each vector.
func (t *trainer) vectorInputs(all []feature, values [][]float64) []Input {
	byState := make([][]float64, t.states)
	for k, x := range all {
		if x.state >= 0 {
			byState[x.state] = values[k]
		}
	}
	var inputs []Input
	for _, name := range stateNames(t.p) {
		mean, sd := moments(slices.Concat(byState[name.First:][:name.Size]...))
		inputs = append(inputs, slices.Repeat([]Input{{Shift: mean, Scale: sd}}, name.Size)...)
	}
	return inputs
}
