package nn

import "github.com/lehr-solver/lehr/internal/vec"

// adjoints is the scratch space of a reverse pass through F = αN + Σ βₖNₖ + Σ CₖₗNₖₗ, with C symmetric.
// Write D for the operator F without its α.
type adjoints struct {
	p, q       Columns // by first unit: Σ βₖW₁ₖ and Σ CₖₗW₁ₖW₁ₗ
	y1, y2     Columns // D h₁, and W₂ D h₁
	d1, d2     Columns // ∂F/∂ of each layer's sums
	dy2        Columns // ∂F/∂y2
	dz         Columns // ∂F/∂z
	q2         Columns // by second unit: 2 Σ Cₖₗzₖzₗ
	c          Columns // by pair: 2Cₖₗ
	dh, dslope Columns // ∂F/∂h₁ and ∂F/∂h₁′
	uBend      Columns
	near       [][][2]int // by input: the other input and the index of each pair that it is in
}

func newAdjoints(l *Layout) *adjoints {
	first, second := func() Columns { return NewColumns(l.First) }, func() Columns { return NewColumns(l.Second) }
	b := &adjoints{
		p: first(), q: first(), y1: first(), d1: first(), dh: first(), dslope: first(), uBend: first(),
		y2: second(), d2: second(), dy2: second(), q2: second(),
		dz: NewColumns(l.Inputs * l.Second), c: NewColumns(len(l.Pairs)), near: make([][][2]int, l.Inputs),
	}
	for e, p := range l.Pairs {
		b.near[p[0]] = append(b.near[p[0]], [2]int{p[1], e})
		if p[0] != p[1] {
			b.near[p[1]] = append(b.near[p[1]], [2]int{p[0], e})
		}
	}
	return b
}

// AddJacobian adds to each column j of dst the derivative in weight j of Σₑ mix[e]·jet[e], for the last Jet.
func (w *Worker) AddJacobian(dst, mix Columns) {
	n := w.net
	for _, p := range n.poly.pieces {
		vec.SetProduct(w.t, mix.At(p.entry), w.powers.At(p.monomial))
		vec.Axpy(dst.At(n.terms+p.term), p.times, w.t)
	}
	if n.First == 0 {
		return
	}
	if w.back == nil {
		w.back = newAdjoints(n.Layout)
	}
	w.apply(mix)
	w.backSecond(dst, mix.At(0))
	w.backFirst(dst, mix)
}

// apply carries D forward through both layers.
func (w *Worker) apply(mix Columns) {
	n, b := w.net, w.back
	gamma := mix.Span(1+n.Inputs, n.Entries())
	copy(b.c, gamma)
	for e, p := range n.Pairs {
		if p[0] == p[1] {
			vec.Axpy(b.c.At(e), 1, gamma.At(e))
		}
	}
	b.p.setMix(n.first, 1, n.First, mix.Span(1, 1+n.Inputs))
	b.q.setMix(n.squares, 1, n.First, gamma)
	vec.SetProduct(b.y1, w.one.slope, b.p)
	vec.AddProduct(b.y1, w.one.bend, b.q)
	b.y2.setMix(n.second, 1, n.Second, b.y1)
	clear(b.dz)
	clear(b.q2)
	for j := range n.Second {
		for k, near := range b.near {
			sum := b.dz.At(k*n.Second + j)
			for _, other := range near {
				vec.AddProduct(sum, b.c.At(other[1]), w.z.At(other[0]*n.Second+j))
			}
			vec.AddProduct(b.q2.At(j), sum, w.z.At(k*n.Second+j))
		}
	}
}

// backSecond finds the derivatives in w₂, b₂ and W₂.
func (w *Worker) backSecond(dst Columns, alpha []float64) {
	n, b := w.net, w.back
	for j := range n.Second {
		weight, out := n.Weights[n.o2(j)], dst.At(n.o2(j))
		h, slope, bend := w.two.h.At(j), w.two.slope.At(j), w.two.bend.At(j)
		y, q, d, dy := b.y2.At(j), b.q2.At(j), b.d2.At(j), b.dy2.At(j)
		for i := range Block {
			out[i] += alpha[i]*h[i] + slope[i]*y[i] + bend[i]*q[i]/2
			d[i] = weight * (alpha[i]*slope[i] + bend[i]*y[i] + third(slope[i])*q[i]/2)
			dy[i], w.t[i] = weight*slope[i], weight*bend[i]
		}
		vec.Axpy(dst.At(n.b2(j)), 1, d)
		for k := range n.Inputs {
			dz := b.dz.At(k*n.Second + j)
			vec.SetProduct(dz, dz, w.t)
		}
		clear(w.t1)
		vec.Gemm(n.First, Block, n.Inputs, n.first, 1, n.First, b.dz[j*Block:], n.Second*Block, w.t1, Block)
		for a := range n.First {
			row := dst.At(n.w2 + a*n.Second + j)
			vec.AddProduct(row, w.one.h.At(a), d)
			vec.AddProduct(row, b.y1.At(a), dy)
			vec.AddProduct(row, w.one.slope.At(a), w.t1.At(a))
		}
	}
}

// third returns the third derivative of tanh, given the first.
func third(slope float64) float64 { return slope * (4 - 6*slope) }

// backFirst finds the derivatives in w₁, b₁ and W₁.
func (w *Worker) backFirst(dst, mix Columns) {
	n, b, alpha := w.net, w.back, mix.At(0)
	b.dh.setMix(n.second, n.Second, 1, b.d2)
	b.dslope.setMix(n.through, 1, n.First, b.dz)
	vec.AddProduct(b.dslope, w.u, b.p)
	vec.SetProduct(b.uBend, w.u, w.one.bend)
	for a := range n.First {
		vec.Axpy(b.dh.At(a), n.Weights[n.o1[a]], alpha)
		vec.AddProduct(dst.At(n.o1[a]), alpha, w.one.h.At(a))
		vec.Axpy(dst.At(n.o1[a]), 1, b.y1.At(a))
	}
	for i, slope := range w.one.slope {
		b.d1[i] = b.dh[i]*slope + b.dslope[i]*w.one.bend[i] + w.u[i]*b.q[i]*third(slope)
	}
	for a := range n.First {
		vec.Axpy(dst.At(n.b1[a]), 1, b.d1.At(a))
	}
	for k := range n.Inputs {
		w.t1.setMix(n.second, n.Second, 1, b.dz.Span(k*n.Second, (k+1)*n.Second))
		for a, at := range n.w1[k*n.First : (k+1)*n.First] {
			if at < 0 {
				continue
			}
			row, viaSlope := dst.At(at), w.t1.At(a)
			vec.AddProduct(row, w.in.At(k), b.d1.At(a))
			vec.AddProduct(viaSlope, mix.At(1+k), w.u.At(a))
			vec.AddProduct(row, viaSlope, w.one.slope.At(a))
			clear(w.t)
			for _, other := range b.near[k] {
				if weight := n.first[other[0]*n.First+a]; weight != 0 {
					vec.Axpy(w.t, weight, b.c.At(other[1]))
				}
			}
			vec.AddProduct(row, w.t, b.uBend.At(a))
		}
	}
}
