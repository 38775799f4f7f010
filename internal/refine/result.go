package refine

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/mesh"
)

// A Result is the outcome on the finest grid, extrapolated. Fields are continued smoothly past a curved boundary,
// so that they can be interpolated up to it.
type Result struct {
	Outcome
	Mesh    *mesh.Mesh
	Outside []bool // by node; nil if the domain is the whole box
	Steps   int    // in time

	// Errors holds the estimated error at the probes by group, from index 1, and then of each number. An error that is
	// unknown is infinite. On a fixed grid it and the next three are empty.
	Errors      []float64
	Sources     map[SourceName]float64 // the parts of Errors[1]
	ProbeErrors []float64              // of the first field at each probe
	Scale       float64                // of group 1, of which Tol is a share

	RelativeScale float64 // that of group 2, which for a long-run average is the relative value

	Order int // of the rules for shocks

	finest  *solution // nil in a result that was read from a file
	coarser *solution // the level with half its cells, if there is one
	sources []source
}

func (s *solution) result() *Result {
	g := s.grid()
	return &Result{Outcome: *s.Outcome, Mesh: g.Mesh, Outside: slices.Clone(g.Outside), Steps: max(len(g.Layout.Times())-1, 0), Order: g.Layout.Order, finest: s}
}

func (r *Result) setErrors(sources []source, s samples) {
	total := sum(sources)
	r.Errors, r.sources = append([]float64{0}, total[:len(s.scales)]...), sources
	if len(s.scales) == 0 {
		return
	}
	r.Sources, r.Scale = map[SourceName]float64{}, s.scales[0]
	if len(s.scales) > 1 {
		r.RelativeScale = s.scales[1]
	}
	for _, part := range sources {
		if part.errors != nil {
			r.Sources[part.name] += part.errors[0]
		}
	}
	// One probe's differences can vanish by chance, so each also takes the whole error in proportion to its value.
	for k, own := range total[len(s.scales):] {
		if x := s.values[0][k]; x != 0 {
			own = max(own, total[0]*max(x, -x)/s.scales[0])
		}
		r.ProbeErrors = append(r.ProbeErrors, min(own, total[0]))
	}
}

// Surface returns field k, ready to interpolate.
func (r *Result) Surface(k int) *mesh.Surface { return r.Fields[k].On(r.Mesh) }

// A Difference is two versions of the first field, on meshes of their own. Their distance at a point, times the factor,
// estimates one part of the error there.
type Difference struct {
	Source SourceName
	Factor float64
	A, B   *mesh.Surface
}

// Differences returns those that the error was measured by. They leave out the Solver's part, which is the same everywhere.
// A Source may have several. It is the largest of those for Discretization, and the sum of the others.
func (r *Result) Differences() (all []Difference) {
	surfaces := map[[2]*solution]*mesh.Surface{}
	surface := func(e extrapolation) *mesh.Surface {
		key := [2]*solution{e.levels[0], e.levels[len(e.levels)-1]}
		if len(e.levels) > 1 && e.levels[0] == r.finest { // the result is that extrapolation
			return r.Surface(0)
		}
		if surfaces[key] == nil {
			surfaces[key] = e.outcome().Fields[0].On(e.levels[0].grid().Mesh)
		}
		return surfaces[key]
	}
	for _, part := range r.sources {
		for _, p := range part.pairs {
			all = append(all, Difference{part.name, p.factor, surface(p.a), surface(p.b)})
		}
	}
	return all
}

// PaysQuadratic reports whether the cuts of a state pay the value of a regulator's linearization.
func (r *Result) PaysQuadratic(state int) bool {
	if r.finest == nil {
		return false
	}
	g := r.finest.grid()
	return g.Layout.Steady != nil && g.Layout.Steady.Quadratic != nil && slices.Contains(g.Far.Regulated, state)
}
