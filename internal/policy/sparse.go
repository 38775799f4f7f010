package policy

import (
	"slices"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/mesh"
)

// A sparseSurface is a Gridded that computes only some of a Jet. Unlike other surfaces, it serves one goroutine.
type sparseSurface struct {
	Gridded
	wanted []bool // laid out as the value, the gradient and the Hessian

	reader   *mesh.Reader
	partials []mesh.Partial
}

// Derivatives implements Surface.
func (s *sparseSurface) Derivatives(points [][]float64, order int, out *Jet) {
	if s.reader == nil {
		s.Gridded.Derivatives(points, order, out)
		all, _ := out.Scratch.(*griddedScratch)
		s.reader = all.reader
		for k, partial := range all.partials {
			if s.wanted[k] {
				s.partials = append(s.partials, partial)
			}
		}
		return
	}
	for k := range s.partials {
		s.partials[k].Out = s.partials[k].Out[:len(points[0])]
	}
	s.reader.Read(points, s.partials)
}

// sparseWorker returns a Worker whose Jet holds only what the choice depends on. Where actions steer few of many states,
// the other derivatives would be most of the work.
func (a *Actor) sparseWorker() *Worker {
	p := a.policy
	grid, ok := p.Value.(Gridded)
	if !ok || p.Field != nil || len(a.hamiltonian.Jumps) > 0 {
		return a.Worker()
	}
	used, surface := a.hamiltonian.Q.Vars(), &sparseSurface{Gridded: grid}
	if a.held != nil {
		used = used.Union(expr.SetOf(append(slices.Clip(a.limits), a.heldQ)...))
	}
	for _, v := range a.hamiltonian.Vars[len(p.Problem.Vars()):] {
		surface.wanted = append(surface.wanted, v.Uses(used))
	}
	own := *a
	own.policy = &Policy{
		Problem: p.Problem, Value: surface, Tau: p.Tau, Temperature: p.Temperature, Prior: p.Prior, PriorWeight: p.PriorWeight,
	}
	return own.Worker()
}
