package law

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"
)

// A Rule takes a mean over a law as a weighted sum. Its weights are positive and add up to 1.
//
// For a density it is made of panels, each with the Gaussian rule of the density there. One panel gives the rule of Gauss
// and Hermite, say, which is best for a smooth integrand. Many serve an integrand with kinks.
type Rule struct {
	Values, Weights []float64

	law   *Law
	edges []float64 // of the panels, in z
	nodes int       // in each panel
}

const (
	// PanelNodes is the number of nodes in each of several panels.
	PanelNodes = 3
	// onePanelOrders is the number of orders that have one panel.
	onePanelOrders = 3
	// firstPanels is the number of panels of the next order. Each later order has twice as many.
	firstPanels = 8
	// splitOrder is the least order of a rule that Split takes.
	splitOrder = onePanelOrders
)

// Rule returns the law's rule of an order, from 0 up. Each has about twice the nodes of the one before.
// A rule for Split starts from a higher order.
func (l *Law) Rule(order int, split bool) *Rule {
	if l.atoms != nil {
		return l.atoms
	}
	if split {
		order += splitOrder
	}
	if known, ok := l.rules.Load(order); ok {
		return known.(*Rule)
	}
	r := &Rule{law: l, edges: l.span[:], nodes: PanelNodes << order}
	if order >= onePanelOrders {
		r.edges, r.nodes = l.panels(firstPanels<<(order-onePanelOrders)), PanelNodes
	}
	for k := range len(r.edges) - 1 {
		places, weights := l.gaussian(r.edges[k], r.edges[k+1], r.nodes)
		for _, z := range places {
			r.Values = append(r.Values, l.value(z))
		}
		r.Weights = append(r.Weights, weights...)
	}
	floats.Scale(1/floats.Sum(r.Weights), r.Weights)
	l.rules.Store(order, r)
	return r
}

// panels returns edges that share a root of the density evenly. The error of a kink is then about the same in each panel.
func (l *Law) panels(count int) []float64 {
	const root, steps = 5, 1 << 12
	width, sums := (l.span[1]-l.span[0])/steps, make([]float64, steps+1)
	for i := range steps {
		sums[i+1] = sums[i] + math.Exp(l.logDensity(l.span[0]+(float64(i)+0.5)*width)/root)
	}
	edges := []float64{l.span[0]}
	for k := 1; k < count; k++ {
		wanted := sums[steps] * float64(k) / float64(count)
		i, _ := slices.BinarySearch(sums, wanted)
		edges = append(edges, l.span[0]+width*(float64(i)-(sums[i]-wanted)/(sums[i]-sums[i-1])))
	}
	return append(edges, l.span[1])
}

// fineNodes is the size of the rule of Gauss and Legendre from which a panel's own is found.
const fineNodes = 96

var fine, panel = legendre(fineNodes), legendre(PanelNodes)

// legendre returns the places and the weights of that rule on [0, 1].
func legendre(n int) (rule [2][]float64) {
	rule = [2][]float64{make([]float64, n), make([]float64, n)}
	quad.Legendre{}.FixedLocations(rule[0], rule[1], 0, 1)
	return rule
}

// gaussian returns the Gaussian rule of n nodes for the density between two places. Stieltjes's procedure gives the recurrence
// of its orthogonal polynomials, and the nodes are that matrix's eigenvalues (Golub and Welsch, Math. Comp. 23, 1969).
func (l *Law) gaussian(lo, hi float64, n int) (places, weights []float64) {
	now, before := make([]float64, fineNodes), make([]float64, fineNodes) // each polynomial times the root of the mass
	for i, u := range fine[0] {
		now[i] = math.Sqrt(fine[1][i] * (hi - lo) * math.Exp(l.logDensity(lo+u*(hi-lo))))
	}
	norm, jacobi := floats.Norm(now, 2), mat.NewSymDense(n, nil)
	mass := norm * norm
	for k := range n {
		floats.Scale(1/norm, now)
		center := 0.0
		for i, u := range fine[0] {
			center += u * now[i] * now[i]
		}
		if jacobi.SetSym(k, k, center); k > 0 {
			jacobi.SetSym(k-1, k, norm)
		}
		for i, u := range fine[0] {
			now[i], before[i] = (u-center)*now[i]-norm*before[i], now[i]
		}
		norm = floats.Norm(now, 2)
	}
	var eigen mat.EigenSym
	var vectors mat.Dense
	eigen.Factorize(jacobi, true)
	eigen.VectorsTo(&vectors)
	for k, u := range eigen.Values(nil) {
		places, weights = append(places, lo+u*(hi-lo)), append(weights, mass*vectors.At(0, k)*vectors.At(0, k))
	}
	return places, weights
}

// Split writes the rule with each panel cut at the breaks inside it, which it overwrites. There must be room for PanelNodes more
// nodes for each break. Those that are not needed get no weight.
func (r *Rule) Split(values, weights, breaks []float64) {
	l := r.law
	copy(values, r.Values)
	copy(weights, r.Weights)
	for k := len(r.Values); k < len(values); k++ {
		values[k], weights[k] = r.Values[len(r.Values)/2], 0
	}
	inside := breaks[:0]
	for _, x := range breaks {
		if z := l.place(x); z > l.span[0] && z < l.span[1] {
			inside = append(inside, z)
		}
	}
	slices.Sort(inside)
	for free := len(r.Values); len(inside) > 0; {
		k, _ := slices.BinarySearch(r.edges, inside[0])
		own, from, total := (k-1)*PanelNodes, free, 0.0
		fill := func(at int, lo, hi float64) {
			for i, u := range panel[0] {
				z := lo + u*(hi-lo)
				values[at+i], weights[at+i] = l.value(z), panel[1][i]*(hi-lo)*math.Exp(l.logDensity(z))
				total += weights[at+i]
			}
		}
		lo := r.edges[k-1]
		for ; len(inside) > 0 && inside[0] <= r.edges[k]; inside, free = inside[1:], free+PanelNodes {
			fill(free, lo, inside[0])
			lo = inside[0]
		}
		fill(own, lo, r.edges[k])
		scale := floats.Sum(r.Weights[own:own+PanelNodes]) / total
		floats.Scale(scale, weights[own:own+PanelNodes])
		floats.Scale(scale, weights[from:free])
	}
}
