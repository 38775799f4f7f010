package nn

import "github.com/lehr-solver/lehr/internal/vec"

// Block is the number of points that a network takes at once.
const Block = 64

// Columns is a matrix of Block points by any number of quantities. Each quantity is contiguous.
type Columns []float64

// NewColumns returns that many columns of zeros.
func NewColumns(count int) Columns { return make(Columns, count*Block) }

// At returns column i.
func (c Columns) At(i int) []float64 { return c[i*Block : (i+1)*Block : (i+1)*Block] }

// Count returns the number of columns.
func (c Columns) Count() int { return len(c) / Block }

// Span returns columns lo to hi, hi excluded.
func (c Columns) Span(lo, hi int) Columns { return c[lo*Block : hi*Block] }

// addMix adds Σⱼ matrix[i*down + j*across] from[j] to each column i of c.
func (c Columns) addMix(matrix []float64, down, across int, from Columns) {
	vec.Gemm(c.Count(), Block, from.Count(), matrix, down, across, from, Block, c, Block)
}

func (c Columns) setMix(matrix []float64, down, across int, from Columns) {
	clear(c)
	c.addMix(matrix, down, across, from)
}

// A layer holds tanh and its first two derivatives at each unit.
type layer struct{ h, slope, bend Columns }

func newLayer(units int) layer { return layer{NewColumns(units), NewColumns(units), NewColumns(units)} }

// activate replaces the sums in h by their tanh.
func (l layer) activate() {
	vec.Tanh(l.h, l.h)
	slope, bend := l.slope[:len(l.h)], l.bend[:len(l.h)]
	for i, h := range l.h {
		s := 1 - h*h
		slope[i], bend[i] = s, -2*h*s
	}
}

// A Worker evaluates networks of one Layout. Each goroutine needs its own.
type Worker struct {
	net      *Net
	in, jet  Columns
	one, two layer
	u        Columns // ∂N/∂h₁
	z        Columns // the derivative of each sum of the second layer in each input, by input
	powers   Columns
	t1, t2   Columns // scratch, by unit
	t        []float64
	back     *adjoints
}

// NewWorker returns a worker for the layout.
func (l *Layout) NewWorker() *Worker {
	w := &Worker{
		jet: NewColumns(l.Entries()), one: newLayer(l.First), two: newLayer(l.Second),
		u: NewColumns(l.First), z: NewColumns(l.Inputs * l.Second), powers: NewColumns(1 + len(l.poly.steps)),
		t1: NewColumns(l.First), t2: NewColumns(l.Second), t: make([]float64, Block),
	}
	vec.Fill(w.powers.At(0), 1)
	return w
}

// Jet returns the jet of n at a block of inputs. It is valid until the next call.
func (w *Worker) Jet(n *Net, in Columns) Columns {
	w.net, w.in = n, in
	clear(w.jet)
	w.addTerms()
	if n.First == 0 {
		return w.jet
	}
	w.forward()
	vec.SetProduct(w.t1, w.u, w.one.slope)
	w.jet.Span(1, 1+n.Inputs).addMix(n.first, n.First, 1, w.t1)
	if len(n.Pairs) > 0 {
		w.addCurvature()
	}
	return w.jet
}

func (w *Worker) addTerms() {
	n := w.net
	for i, s := range n.poly.steps {
		vec.SetProduct(w.powers.At(i+1), w.powers.At(s.from), w.in.At(s.input))
	}
	for _, p := range n.poly.pieces {
		vec.Axpy(w.jet.At(p.entry), p.times*n.Weights[n.terms+p.term], w.powers.At(p.monomial))
	}
}

// forward runs both layers, adds their share of the value, and finds u.
func (w *Worker) forward() {
	n, value := w.net, w.jet.At(0)
	for a := range n.First {
		vec.Fill(w.one.h.At(a), n.Weights[n.b1[a]])
	}
	w.one.h.addMix(n.first, 1, n.First, w.in)
	w.one.activate()
	for b := range n.Second {
		vec.Fill(w.two.h.At(b), n.Weights[n.b2(b)])
	}
	w.two.h.addMix(n.second, 1, n.Second, w.one.h)
	w.two.activate()
	clear(w.t2)
	for b := range n.Second {
		vec.Axpy(value, n.Weights[n.o2(b)], w.two.h.At(b))
		vec.Axpy(w.t2.At(b), n.Weights[n.o2(b)], w.two.slope.At(b))
	}
	for a := range n.First {
		vec.Axpy(value, n.Weights[n.o1[a]], w.one.h.At(a))
		vec.Fill(w.u.At(a), n.Weights[n.o1[a]])
	}
	w.u.addMix(n.second, n.Second, 1, w.t2)
}

// addCurvature adds Nₖₗ = Σₐ uₐ h₁ₐ″ W₁ₖₐ W₁ₗₐ + Σᵦ w₂ᵦ h₂ᵦ″ zₖᵦ zₗᵦ.
func (w *Worker) addCurvature() {
	n := w.net
	second := w.jet.Span(1+n.Inputs, n.Entries())
	vec.SetProduct(w.t1, w.u, w.one.bend)
	second.addMix(n.squares, n.First, 1, w.t1)
	if n.Second == 0 {
		return
	}
	w.z.setMix(n.through, n.First, 1, w.one.slope)
	for b := range n.Second {
		bend, scaled := w.t2.At(b), -1
		clear(bend)
		vec.Axpy(bend, n.Weights[n.o2(b)], w.two.bend.At(b))
		for e, p := range n.Pairs {
			if p[0] != scaled {
				scaled = p[0]
				vec.SetProduct(w.t, bend, w.z.At(scaled*n.Second+b))
			}
			vec.AddProduct(second.At(e), w.t, w.z.At(p[1]*n.Second+b))
		}
	}
}
