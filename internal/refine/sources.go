package refine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lehr-solver/lehr/internal/gibbs"
	"github.com/lehr-solver/lehr/internal/grid"
	"github.com/lehr-solver/lehr/internal/problem"
	"github.com/lehr-solver/lehr/internal/shortfall"
)

// A SourceName is one source of error. Results store it, so its values never change.
type SourceName string

// The sources. Most are measured by changing the discretization and solving again.
const (
	Discretization SourceName = "discretization"  // the spacing of nodes and time steps, as far as extrapolation sees it
	Alignment      SourceName = "alignment"       // where a free boundary or a kink falls between nodes
	AddedDiffusion SourceName = "added_diffusion" // added to keep the scheme monotone, and the same on every grid
	Stopping       SourceName = "stopping"        // at probes that stop only because the grid misjudges waiting
	RareExit       SourceName = "rare_exit"       // paths that are sure to exit, though not on so coarse a grid
	Tables         SourceName = "tables"          // points of a table that fall between the nodes
	Neighborhood   SourceName = "neighborhood"    // the size of the ball around a steady state in which a regulator is solved
	FixedAxes      SourceName = "fixed_axes"      // the axes whose points were given, beside others that are refined
	Truncation     SourceName = "truncation"      // where unbounded ranges are cut
	Quadrature     SourceName = "quadrature"      // the rules for the densities of shocks
	Solver         SourceName = "solver"          // the distance from the optimum of the discrete system
)

// refines reports whether a finer grid makes the source smaller.
func (n SourceName) refines() bool {
	return n != FixedAxes && n != Truncation && n != Quadrature && n != Solver
}

// A source is one part of the error.
type source struct {
	name   SourceName
	errors distances
	pairs  []pair // that measured it
	level  int    // of the sequence, at which that was
}

// A pair is two solutions whose distance, times a factor, measures an error.
type pair struct {
	a, b   extrapolation
	factor float64
}

func sum(sources []source) (total distances) {
	for _, s := range sources {
		total = total.plus(s.errors)
	}
	return total
}

// stuckOn says that a source which refining leaves alone keeps the error up.
func (r *refinement) stuckOn(s source) ending {
	switch s.name {
	case Truncation:
		return ending{shortfall.Truncation, "the answer still depends on where an unbounded range is cut"}
	case Quadrature:
		return ending{shortfall.Work, "the rules for the shocks are as fine as is practical"}
	case FixedAxes:
		var fixed []string
		for i, cells := range r.fixed {
			if cells > 0 {
				fixed = append(fixed, fmt.Sprintf("%d points fixed for %s", cells+1, r.stateName(i)))
			}
		}
		return ending{shortfall.FixedGrid, "the " + strings.Join(fixed, ", or the ") + " are too few"}
	}
	return ending{shortfall.Rounding, "rounding keeps the discrete system from being solved closely enough"}
}

// A perturbation measures one source of error that the sequence of grids cannot see.
type perturbation struct {
	name SourceName
	// layouts returns the grids to compare with the finest; none if the source does not apply.
	layouts func(c *convergence, finest grid.Layout) []grid.Layout
	// early measures it on the first level that could be the last, and not only on one that would otherwise be.
	early bool
}

var perturbations = []perturbation{
	{FixedAxes, (*convergence).otherFixedAxes, true},
	{AddedDiffusion, (*convergence).withExcess, true},
	{Alignment, (*convergence).misaligned, false},
	{Neighborhood, (*convergence).smallerBall, true},
}

// smallerBall shrinks the ball that a grid is cut down to.
func (c *convergence) smallerBall(l grid.Layout) []grid.Layout {
	const share = 0.85
	if l.Steady == nil || l.Steady.Radius == 0 {
		return nil
	}
	steady := *l.Steady
	steady.Radius *= share
	l.Steady = &steady
	return []grid.Layout{l}
}

// otherFixedAxes halves each axis that was fixed while others were not.
func (c *convergence) otherFixedAxes(l grid.Layout) (others []grid.Layout) {
	const fewestToHalve = 4
	for i, cells := range c.fixed {
		if cells > 0 && !c.allFixed() {
			other := l
			other.Cells = slices.Clone(l.Cells)
			if other.Cells[i] = cells / 2; cells < fewestToHalve {
				other.Cells[i] = 2 * cells
			}
			others = append(others, other)
		}
	}
	return others
}

// withExcess doubles two errors that stay the same from grid to grid. A capped stencil adds diffusion. And where weak noise
// is drowned by the diffusion that upwinding needs, first order extrapolation leads to the value with no noise at all.
func (c *convergence) withExcess(l grid.Layout) []grid.Layout {
	noisy := slices.ContainsFunc(c.States, func(s problem.State) bool { return len(s.Noise) > 0 && !s.Drift.Is(0) })
	drowned := noisy && c.estimate.firstOrder() && !l.Antidiffusive
	if c.allFixed() || !c.finest().grid().Stencil.Capped && !drowned {
		return nil
	}
	l.Excess = true
	return []grid.Layout{l}
}

// snaps reports whether something adds an error of second order that depends on where it falls between two nodes. With no
// horizon a stopping boundary does, and a point at which a state with no noise rests, and on a line a switch between actions.
func (c *convergence) snaps() bool {
	switches := len(c.States) == 1 && len(c.Actions) > 0 && !c.Soft
	if c.Discrete { // a spline rounds off the end of a range, but not the kink between two choices
		switches = !c.Soft && slices.ContainsFunc(c.Actions, func(a gibbs.Action) bool { return a.Kind == gibbs.Finite || a.Integer })
	}
	rests := !c.sequence.Antidiffusive && !c.Discrete && slices.ContainsFunc(c.States, func(s problem.State) bool { return len(s.Noise) == 0 })
	return c.Horizon == 0 && (len(c.Stops())+len(c.Impulses) > 0 || switches || rests)
}

// misaligned returns grids that are not nested with the sequence. A free boundary snaps to the nearest node, which can be
// the same node on several nested grids in a row.
func (c *convergence) misaligned(l grid.Layout) (others []grid.Layout) {
	if !c.snaps() {
		return nil
	}
	shares := []float64{0.71, 0.83} // of the cells, far from any ratio of small numbers
	if len(l.Cells) > 1 {
		shares = shares[:1] // a curve meets the nodes in many ways at once
	}
	for _, share := range shares {
		other := l
		other.Cells, other.Stride = slices.Clone(l.Cells), 1
		for i, n := range other.Cells {
			if c.fixed[i] == 0 {
				other.Cells[i] = int(share*float64(n)) | 1
			}
		}
		others = append(others, other)
	}
	return others
}

// measure solves the perturbations that are due at the finest level. All are, if the error would otherwise be within Tol.
func (c *convergence) measure(ctx context.Context, first bool) error {
	s, level := c.finest(), len(c.levels)-1
	for _, p := range perturbations {
		fresh := slices.DeleteFunc(c.allSources(false), func(s source) bool { return s.name.refines() && s.level != level })
		due := first && p.early || p.name.refines() && s.worst(sum(fresh)) <= c.Tol
		layouts := p.layouts(c, s.grid().Layout)
		if !due && layouts != nil {
			continue
		}
		measured := source{name: p.name, level: level}
		for _, l := range layouts {
			other, moved, err := c.perturb(ctx, s, l)
			if err != nil {
				return err
			}
			factor := 1.0
			if p.name == Alignment && c.estimate.firstOrder() {
				// Most of the distance is the regular error of first order, which extrapolation removes.
				coarser := math.Pow(s.grid().Layout.Size(c.Problem)/l.Size(c.Problem), 1/float64(len(l.Cells)))
				moved, factor = c.norm().distance(other.samples, c.predicted(coarser)), 0
			}
			measured.errors, measured.pairs = measured.errors.plus(moved), append(measured.pairs, pair{s.raw(), other.raw(), factor})
		}
		if c.sources = slices.DeleteFunc(c.sources, func(s source) bool { return s.name == p.name }); layouts != nil {
			c.sources = append(c.sources, measured)
		}
	}
	return nil
}

// measured reports whether every perturbation that applies has been solved at the finest level, or need not be again.
func (c *convergence) measured() bool {
	return len(c.levels) > c.sequence.lag+2 && !slices.ContainsFunc(perturbations, func(p perturbation) bool {
		return p.layouts(c, c.finest().grid().Layout) != nil && !slices.ContainsFunc(c.sources, func(s source) bool {
			return s.name == p.name && (s.level == len(c.levels)-1 || !p.name.refines())
		})
	})
}

// marchGaps is the number of gaps in a level with a horizon, which is twice one march less another.
const marchGaps = 3

// allSources lists the parts of the error. For a refinement that was cut short they are wary: see estimate.
func (c *convergence) allSources(wary bool) []source {
	s, e := c.finest(), c.estimate
	k := len(c.levels) - 1
	own := source{name: Discretization, errors: e.errors, level: k}
	if e.method != nil {
		own.pairs = []pair{{c.extrapolationAt(k), s.raw(), e.share}, {c.extrapolationAt(k), c.extrapolationAt(k - 1), 1}}
	}
	if wary {
		own.errors = e.wary
		// Under a surrogate, doubling the added diffusion shows only a part of what it does.
		unmeasured := c.withExcess(s.grid().Layout) != nil && s.grid().Stencil.Capped &&
			(s.grid().Stencil.Surrogate || !slices.ContainsFunc(c.sources, func(s source) bool { return s.name == AddedDiffusion }))
		if unmeasured || !c.resolved() {
			own.errors = slices.Repeat(distances{math.Inf(1)}, len(e.errors))
		}
	}
	gap := c.extrapolationAt(k).carry(func(s *solution) float64 { return s.Gap })
	if c.Stepped() {
		gap *= marchGaps
	}
	// ofValues returns a source that is the same for the first group at every probe.
	ofValues := func(name SourceName, size float64) source {
		part := source{name: name, errors: make(distances, len(e.errors)), level: k}
		for i := range part.errors {
			if i == 0 || i >= len(s.scales) {
				part.errors[i] = size
			}
		}
		return part
	}
	sources := slices.Concat([]source{own}, c.sources, []source{ofValues(Solver, gap+c.norm().rounding(s.samples))})
	if wells := c.numberErrors(); wells != nil {
		sources = append(sources, source{name: RareExit, errors: wells, level: k})
	}
	if size := c.extrapolationAt(k).carry(c.tableError); size > 0 {
		sources = append(sources, ofValues(Tables, size))
	}
	for _, name := range []SourceName{Stopping, RareExit} {
		if size := c.extrapolationAt(k).carry(func(s *solution) float64 { return s.Unseen[name] }); size > 0 && (name == RareExit || s.Unseen[name] > 0) {
			sources = append(sources, ofValues(name, size))
		}
	}
	return sources
}

// raw returns the solution as it is.
func (s *solution) raw() extrapolation { return extrapolation{levels: []*solution{s}} }

// numberErrors returns the numbers' own Unseen errors as extrapolation carries them, or nil if there are none.
func (c *convergence) numberErrors() (all distances) {
	s := c.finest()
	for k := range s.Numbers {
		if size := c.extrapolationAt(len(c.levels) - 1).carry(func(s *solution) float64 { return s.Numbers[k].Unseen }); size > 0 {
			all = all.plus(append(make(distances, len(s.scales)-len(s.Numbers)+k), size))
		}
	}
	return all
}
