package mesh

// A stencil is the nodes that serve one cell of an axis: four, or all that there are.
type stencil struct {
	x     [4]float64 // unwrapped
	scale [4]float64 // 1/∏(x_k - x_j)
	node  [4]int32   // past width they repeat the first, with no weight
	width int
}

// cubic is the width of a full stencil.
const cubic = 4

// stencilOf returns the stencil of a cell, as Locator.Find numbers them, with up to 2 or 4 nodes.
func stencilOf(axis Axis, cell, width int) stencil {
	n := len(axis.Nodes)
	s, first := stencil{width: min(n, width)}, max(0, min(cell+1-width/2, n-width))
	switch {
	case axis.Discrete:
		s.width, first = 1, cell
	case axis.Period > 0:
		s.width, first = width, cell+1-width/2
	case axis.Sliver > 0 && n > 1:
		joined := func(i int) bool { return i >= 0 && i < n-1 && axis.Nodes[i+1]-axis.Nodes[i] > axis.Sliver }
		lo, hi := cell, cell
		for joined(hi) && hi-cell < width {
			hi++
		}
		for hi > cell && joined(lo-1) && cell-lo < width {
			lo--
		}
		if hi == cell && cell == n-2 { // the last node has no cell of its own
			hi++
		}
		s.width = min(hi-lo+1, width)
		first = max(lo, min(cell+1-width/2, hi+1-s.width))
	}
	for k := range s.node {
		i := first
		if k < s.width {
			i += k
		}
		s.node[k] = int32((i + n) % n)
		s.x[k] = axis.Nodes[s.node[k]] + float64((i+n)/n-1)*axis.Period
	}
	for k := range s.width {
		product := 1.0
		for j := range s.width {
			if j != k {
				product *= s.x[k] - s.x[j]
			}
		}
		s.scale[k] = 1 / product
	}
	return s
}

// weigh sets the weights of the nodes in the interpolant at x, and in its derivatives up to the given order.
func (s *stencil) weigh(w *[3][4]float64, x float64, order int) {
	if s.width < cubic {
		s.weighShort(w, x)
		return
	}
	a, b, c, d := x-s.x[0], x-s.x[1], x-s.x[2], x-s.x[3]
	ab, cd, k := a*b, c*d, &s.scale
	w[0][0], w[0][1], w[0][2], w[0][3] = k[0]*b*cd, k[1]*a*cd, k[2]*ab*d, k[3]*ab*c
	if order == 0 {
		return
	}
	p, q := a+b, c+d
	w[1][0], w[1][1], w[1][2], w[1][3] = k[0]*(cd+b*q), k[1]*(cd+a*q), k[2]*(ab+d*p), k[3]*(ab+c*p)
	w[2][0], w[2][1], w[2][2], w[2][3] = 2*k[0]*(b+q), 2*k[1]*(a+q), 2*k[2]*(d+p), 2*k[3]*(c+p)
}

func (s *stencil) weighShort(w *[3][4]float64, x float64) {
	*w = [3][4]float64{}
	for k := range s.width {
		value, slope, curve := s.scale[k], 0.0, 0.0
		for j := range s.width {
			if d := x - s.x[j]; j != k {
				value, slope, curve = value*d, slope*d+value, curve*d+2*slope
			}
		}
		w[0][k], w[1][k], w[2][k] = value, slope, curve
	}
}
