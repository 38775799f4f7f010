package expr

import (
	"math"
	"slices"
	"sync"
)

// MaxArity is the most arguments of an operation, and so of a table.
const MaxArity = 4

// An Interpolation is the way in which a table fills the gaps between its knots. Its value is the degree of a piece.
type Interpolation int

// The kinds of interpolation.
const (
	Step   Interpolation = 0 // each value holds from its knot up to the next
	Linear Interpolation = 1
	Smooth Interpolation = 3 // a monotone cubic
)

// A Table is a function that is given on a rectangular grid and is constant beyond its ends, or a derivative of one. Each
// table is an operation of its graph, so code that rebuilds a node from its Op and Args needs to know nothing of tables.
//
// An axis with n knots has n + 1 pieces: the cells, and the two half lines. On each piece the table is a polynomial in
// Bernstein form (Farin, Curves and Surfaces for CAGD), whose coefficients also bound it.
type Table struct {
	*spline
	op     Op
	orders [MaxArity]int // of the derivative along each axis

	rangesOnce sync.Once
	ranges     []valueRange // see buildRanges
}

// A spline is what a table shares with its derivatives.
type spline struct {
	graph   *Graph
	name    string // empty if it describes the pieces of another table, and is no function of the model
	knots   [][]float64
	degree  int
	net     []float64 // the coefficients, with the last axis running fastest; neighboring cells share those on their face
	strides [MaxArity]int

	mu          sync.Mutex
	derivatives map[[MaxArity]int]*Table
	breaks      [MaxArity]func() *breakTables
}

// NewTable returns the table with those values, in which the last axis runs fastest. The knots of each axis must ascend,
// and all numbers must be finite. The table keeps the slices.
func (g *Graph) NewTable(name string, knots [][]float64, values []float64, between Interpolation) *Table {
	s := &spline{graph: g, name: name, knots: knots, degree: int(between), net: values, derivatives: map[[MaxArity]int]*Table{}}
	if between == Smooth {
		s.net = monotoneNet(knots, values)
	}
	stride := 1
	for k := len(knots) - 1; k >= 0; k-- {
		s.strides[k], stride = stride, stride*(s.spacing()*(len(knots[k])-1)+1)
		s.breaks[k] = sync.OnceValue(func() *breakTables { return s.findBreaks(k) })
	}
	return s.derivative([MaxArity]int{})
}

// spacing returns how many coefficients lie from one knot to the next.
func (s *spline) spacing() int { return max(s.degree, 1) }

// derivative returns the one table for the derivative of those orders.
func (s *spline) derivative(orders [MaxArity]int) *Table {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.derivatives[orders] == nil {
		g := s.graph
		g.mu.Lock()
		defer g.mu.Unlock()
		t := &Table{spline: s, orders: orders, op: firstTable + Op(MaxArity*len(g.tables)+len(s.knots)-1)}
		g.tables, s.derivatives[orders] = append(g.tables, t), t
	}
	return s.derivatives[orders]
}

// A tableList holds the tables of a graph in the order of their operations.
type tableList []*Table

func (l tableList) of(op Op) *Table { return l[(op-firstTable)/MaxArity] }

// tablesSoFar returns a list that later tables leave as it is.
func (g *Graph) tablesSoFar() tableList {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.tables
}

// tableNames returns the names of the tables so far, for hints.
func (g *Graph) tableNames() (names []string) {
	for _, t := range g.tablesSoFar() {
		if t.name != "" {
			names = append(names, t.name)
		}
	}
	return names
}

// Name returns the modeler's name for the table.
func (t *Table) Name() string { return t.name }

// Table returns the table that n calls, or nil.
func (n *Node) Table() *Table {
	if n.Op < firstTable {
		return nil
	}
	return n.graph.tablesSoFar().of(n.Op)
}

// Call returns the table's value at the arguments.
func (t *Table) Call(args ...*Node) *Node { return Apply(t.op, args...) }

// Knots returns the knots of an axis, which must not be changed.
func (t *Table) Knots(axis int) []float64 { return t.knots[axis] }

// Polynomials returns the degree of the pieces, their Bernstein coefficients with the last axis running fastest, and the order
// of the derivative along each axis, for code that restates the table in another language. They must not be changed.
func (t *Table) Polynomials() (degree int, net []float64, orders []int) {
	return t.degree, t.net, t.orders[:len(t.knots)]
}

// diff returns the derivative of the call n.
func (t *Table) diff(n *Node, d func(*Node) *Node) *Node {
	total := t.graph.Const(0)
	for k, arg := range n.Args {
		if orders, inner := t.orders, d(arg); orders[k] < t.degree && !inner.Is(0) {
			orders[k]++
			total = total.Add(t.derivative(orders).Call(n.Args...).Mul(inner))
		}
	}
	return total
}

// piece returns the number of knots up to x, which is not NaN. A continuous table counts its last knot to the last cell, so that
// a range which ends there has the slope from inside. A right guess spares the search.
func (s *spline) piece(axis int, x float64, guess int) int {
	knots := s.knots[axis]
	if guess > 0 && guess < len(knots) && knots[guess-1] <= x && x < knots[guess] {
		return guess
	}
	lo, hi := 0, len(knots)
	for lo < hi {
		if middle := int(uint(lo+hi) / 2); knots[middle] <= x {
			lo = middle + 1
		} else {
			hi = middle
		}
	}
	if s.degree > 0 && lo == len(knots) && lo > 1 && x == knots[lo-1] {
		return lo - 1
	}
	return lo
}

// A place is where an argument lies along one axis.
type place struct {
	piece        int
	degree       int     // 0 beyond the ends
	share, width float64 // of the cell
}

// place returns where x lies within a piece, and the offset of the piece's first coefficient.
func (s *spline) place(axis, piece int, x float64) (place, int) {
	knots, offset := s.knots[axis], max(piece-1, 0)*s.spacing()*s.strides[axis]
	if s.degree == 0 || piece == 0 || piece == len(knots) {
		return place{piece: piece}, offset
	}
	width := knots[piece] - knots[piece-1]
	return place{piece, s.degree, (x - knots[piece-1]) / width, width}, offset
}

// At returns the table's value at a point.
func (t *Table) At(x ...float64) float64 { return t.near(x, new([MaxArity]place)) }

// near is At for a point that is likely to lie in the same pieces as the one before it.
func (t *Table) near(x []float64, places *[MaxArity]place) float64 {
	first := 0
	for k := range t.knots {
		if math.IsNaN(x[k]) {
			return x[k]
		}
		var offset int
		places[k], offset = t.place(k, t.piece(k, x[k], places[k].piece), x[k])
		first += offset
	}
	return t.reduce(0, first, places)
}

// reduce evaluates the polynomial along the axes from the given one on, by de Casteljau's algorithm.
func (t *Table) reduce(axis, first int, places *[MaxArity]place) float64 {
	p, order, last := &places[axis], t.orders[axis], axis == len(t.knots)-1
	if order > p.degree {
		return 0
	}
	var c bernstein
	for i := range p.degree + 1 {
		if at := first + i*t.strides[axis]; last {
			c[i] = t.net[at]
		} else {
			c[i] = t.reduce(axis+1, at, places)
		}
	}
	for n := c.differentiate(p.degree, order, p.width); n > 0; n-- {
		for i := range n {
			c[i] = lerp(c[i], c[i+1], p.share)
		}
	}
	return c[0]
}

// A bernstein holds the coefficients of a polynomial along one axis.
type bernstein [Smooth + 1]float64

// differentiate replaces a polynomial on a cell of that width by a derivative, and returns its degree.
func (c *bernstein) differentiate(degree, order int, width float64) int {
	for ; order > 0; degree, order = degree-1, order-1 {
		for i := range degree {
			c[i] = (c[i+1] - c[i]) * float64(degree) / width
		}
	}
	return degree
}

// lerp is exact at both ends, and where a equals b.
func lerp(a, b, share float64) float64 {
	if share == 1 {
		return b
	}
	return a + float64(share*(b-a))
}

// run evaluates the table at each point of some columns.
func (t *Table) run(dst []float64, columns *[MaxArity][]float64) {
	var x [MaxArity]float64
	var places [MaxArity]place
	for i := range dst {
		for k := range t.knots {
			x[k] = columns[k][i]
		}
		dst[i] = t.near(x[:], &places)
	}
}

// withArgument returns the call n with one argument replaced.
func (n *Node) withArgument(k int, arg *Node) *Node {
	args := slices.Clone(n.Args)
	args[k] = arg
	return Apply(n.Op, args...)
}
