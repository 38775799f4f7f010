package grid

import (
	"math"
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/problem"
)

// A geometry sorts the nodes of a grid. The process has ended at the fixed ones. The others come in batches.
type geometry struct {
	fixed   []bool
	outside []bool // not in the domain or on its boundary; nil without a condition
	batches []batch
	links   [][2]int // entries of the matrix that fit no band
	sites   []*sites // where boundary amounts are paid

	priced    bool // some reflection has a price
	grows     bool // some arm has a gain
	leastExit float64
	fillers   [3][]filler // by Edge, made on first use
}

// A batch is up to a block of running nodes. Most are spans: consecutive nodes, each with all of its arms ending on the
// next node in their direction. The rest are gathered, with the arms of each spelled out.
type batch struct {
	first, count int
	before       int    // running nodes in earlier batches
	scheme       scheme // trial turns into upwind once it has failed
	*gathering
}

type gathering struct {
	nodes []int
	held  [MaxStates]int8
	arms  [][]arm // by band, then by node
}

// An arm ends at a node, or on the boundary. The field there is that of the node, if any, plus the amount.
type arm struct {
	to     int     // or exits
	link   int     // the entry of the matrix, if that is not the arm's band; or inBand, or opposite
	cut    float64 // the share of its length that the arm keeps
	amount float64
	gain   float64 // adds this multiple of the field at the arm's own node; see growth
}

const (
	exits    = -1
	inBand   = -1
	opposite = -2 // a mirrored arm that ends where its twin does

	// touching is the share of an arm within which a node counts as on the boundary. Nearer nodes would have rates so
	// large that rounding swamps their residuals.
	touching = 1e-6
)

// survey builds the geometry at the chain's present time.
func (c *Chain) survey() error {
	c.geometry, c.system = &geometry{fixed: make([]bool, c.mesh.Size())}, nil
	s := surveyor{Chain: c, reach: make([]int, len(c.dims))}
	for _, band := range c.bands[:2*len(c.stencil.directions)] {
		for axis, x := range band {
			s.reach[axis] = max(s.reach[axis], x)
		}
	}
	if c.model.Inside != nil {
		if err := s.markOutside(); err != nil {
			return err
		}
	}
	s.fixFaces()
	s.batch(s.trace(s.spans()))
	for i := range c.batches {
		b := &c.batches[i]
		if b.scheme = c.first; i > 0 {
			b.before = c.batches[i-1].before + c.batches[i-1].count
		}
	}
	return c.price()
}

type surveyor struct {
	*Chain
	reach []int // of the arms, by axis
}

// end returns what happens at one end of an axis of the mesh.
func (c *Chain) end(axis, side int) problem.End {
	end := c.model.States[axis-len(c.model.Regimes)].Ends[side]
	if end.Kind == problem.Open && c.model.transient {
		return problem.End{Kind: problem.Exit, Amount: c.model.Graph.Const(0)}
	}
	return end
}

// scan evaluates n at every node, a block at a time.
func (c *Chain) scan(n *expr.Node, visit func(first int, values []float64)) {
	type scanner struct {
		machine *expr.Machine
		columns [][]float64
	}
	scanners := make([]scanner, c.options.Pool.Workers())
	c.options.Pool.For(c.mesh.Size(), 32*expr.Block, func(worker, lo, hi int) {
		s := &scanners[worker]
		if s.machine == nil {
			s.machine, s.columns = c.model.machine(n), c.columns(expr.Block)
		}
		for first := lo; first < hi; first += expr.Block {
			count := min(expr.Block, hi-first)
			c.mesh.Coordinates(s.columns[:len(c.dims)], first, count)
			visit(first, s.machine.Run(count, s.columns)[0])
		}
	})
}

// columns returns room for that many points at the chain's present time.
func (c *Chain) columns(count int) [][]float64 {
	columns := make([][]float64, len(c.dims), len(c.dims)+1)
	for axis := range columns {
		columns[axis] = make([]float64, count)
	}
	return append(columns, slices.Repeat([]float64{c.settings[setTime]}, count))
}

func (s *surveyor) markOutside() error {
	s.outside = make([]bool, len(s.fixed))
	s.scan(s.model.Inside, func(first int, inside []float64) {
		for k, x := range inside {
			s.outside[first+k] = x == 0
		}
	})
	copy(s.fixed, s.outside)
	if !slices.Contains(s.outside, false) {
		return errEmpty
	}
	return nil
}

// fixFaces ends the process at the nodes of each face that is an exit. A corner goes to the last of its axes.
func (s *surveyor) fixFaces() {
	for axis := len(s.dims) - 1; axis >= len(s.model.Regimes); axis-- {
		stride, n := s.strides[axis], s.dims[axis]
		for side, place := range []int{0, n - 1} {
			if end := s.end(axis, side); end.Kind == problem.Exit {
				face := s.sitesOf(s.exitAmount(end))
				if face.nodes == nil { // faces often share one amount
					face.nodes = make([]int, 0, 2*len(s.axes)*len(s.fixed)/n)
				}
				for base := place * stride; base < len(s.fixed); base += n * stride {
					for node := base; node < base+stride; node++ {
						if !s.fixed[node] {
							s.fixed[node], face.nodes = true, append(face.nodes, node)
						}
					}
				}
			}
		}
	}
}

// spans makes the batches of regular nodes, and returns the other running nodes.
func (s *surveyor) spans() (odd []int) {
	if len(s.axes) == 0 {
		for node := range s.fixed {
			odd = append(odd, node)
		}
		return odd
	}
	last := len(s.dims) - 1
	width := s.dims[last]
	s.batches = make([]batch, 0, len(s.fixed)/width*(width/expr.Block+1))
	for line := 0; line < len(s.fixed); line += width {
		var steps []int
		if s.outside != nil {
			steps = slices.Concat(s.steps, s.jumpSteps(line))
		}
		lo, hi := line+s.reach[last], line+width-s.reach[last]
		for axis := len(s.model.Regimes); axis < last; axis++ {
			if i := s.index(line, axis); i < s.reach[axis] || i >= s.dims[axis]-s.reach[axis] {
				hi = lo
			}
		}
		for node := line; node < line+width; node++ {
			first := node
			switch {
			case node >= lo && node < hi && s.outside == nil:
				node = hi
			case node >= lo:
				for node < hi && !s.fixed[node] && !s.nearOutside(node, steps) {
					node++
				}
			}
			s.addSpans(first, node)
			if node < line+width && !s.fixed[node] {
				odd = append(odd, node)
			}
		}
	}
	return odd
}

// jumpSteps returns how far each jump between regimes moves a node.
func (c *Chain) jumpSteps(node int) (steps []int) {
	for _, j := range c.stencil.jumps {
		steps = append(steps, c.jumpStep(j, c.index(node, j.regime)))
	}
	return steps
}

func (c *Chain) jumpStep(j jump, from int) int {
	return ((from+j.shift)%c.dims[j.regime] - from) * c.strides[j.regime]
}

func (s *surveyor) nearOutside(node int, steps []int) bool {
	for _, step := range steps {
		if s.outside[node+step] {
			return true
		}
	}
	return false
}

func (s *surveyor) addSpans(lo, hi int) {
	for ; lo < hi; lo += expr.Block {
		s.batches = append(s.batches, batch{first: lo, count: min(expr.Block, hi-lo)})
	}
}

// batch groups the traced nodes by the faces that hold them, since each such group has its own rule.
func (s *surveyor) batch(nodes []traced) {
	open := map[[MaxStates]int8]*gathering{}
	for _, t := range nodes {
		held := s.heldAt(t.node)
		g := open[held]
		if g == nil || len(g.nodes) == expr.Block {
			g = &gathering{held: held, arms: make([][]arm, len(s.bands))}
			for band := range g.arms {
				g.arms[band] = make([]arm, 0, min(expr.Block, len(nodes))) // never moved, for sites point into it
			}
			open[held], s.batches = g, append(s.batches, batch{gathering: g})
		}
		g.nodes = append(g.nodes, t.node)
		for band, a := range t.arms {
			if a.link != inBand && t.arms[band^1].link == inBand && t.arms[band^1].to == a.to {
				a.link = opposite
			} else if a.link != inBand {
				a.link, s.links = len(s.links), append(s.links, [2]int{t.node, a.to})
			}
			g.arms[band] = append(g.arms[band], a)
		}
		for _, p := range t.payments {
			s.sitesOf(p.amount).add(p, &g.arms[p.band][len(g.nodes)-1].amount)
		}
	}
	for i := range s.batches {
		if b := &s.batches[i]; b.gathering != nil {
			b.count = len(b.nodes)
		}
	}
}

// heldAt returns the outward direction of each face through the node at which the actions are limited.
func (s *surveyor) heldAt(node int) (held [MaxStates]int8) {
	for i := range s.axes {
		axis := len(s.model.Regimes) + i
		for side, place := range []int{0, s.dims[axis] - 1} {
			kind := s.end(axis, side).Kind
			if (kind == problem.Constrain || kind == problem.Open) && len(s.model.Actions) > 0 && s.index(node, axis) == place {
				held[i] = int8(2*side - 1)
			}
		}
	}
	return held
}

// finite reports whether x is a number, and not infinite.
func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
