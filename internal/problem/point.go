package problem

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
)

// Point lays out named coordinates as Vars, and refuses a point that is not in the domain or on its boundary.
// One number stands for every element of a vector, t defaults to 0, and periodic states are wrapped.
func (p *Problem) Point(at map[string][]float64) (_ []float64, err error) {
	defer fault.Catch(&err)
	point := p.layOut(at)
	given := slices.Clone(point)
	refuse := func(key, format string, args ...any) {
		fault.Raise(p.Fault(key, "the point %s "+format, append([]any{p.Describe(given)}, args...)...))
	}
	if slices.ContainsFunc(point, func(x float64) bool { return !isFinite(x) }) {
		refuse("", "is not finite")
	}
	for i, r := range p.Regimes {
		nearest, ok := r.match(point[i])
		if !ok {
			refuse("states."+r.Var.Name, "is in no regime: %s must be one of %s", r.Var.Name, r.describe())
		}
		point[i] = nearest
	}
	for i, s := range p.States {
		x, lo, hi := &point[len(p.Regimes)+i], s.Range[0], s.Range[1]
		switch {
		case s.Ends[0].Kind == Periodic && (*x < lo || *x >= hi):
			*x -= (hi - lo) * math.Floor((*x-lo)/(hi-lo))
		case *x < lo-s.slack(*x) || *x > hi+s.slack(*x):
			refuse("states."+s.Var.Name, "is outside the range of %s, %s", s.Var.Name, spellAll(s.Range[:]))
		case s.Ends[0].Kind == Open && *x <= lo:
			refuse("states."+s.Var.Name, "is never reached: %s has log spacing, or the value is infinite there", s.Var.Name)
		}
		*x = min(max(*x, lo), hi)
	}
	t := &point[len(point)-1]
	switch {
	case p.Horizon == 0 && *t != 0:
		refuse("", "has a time, but the model has no horizon")
	case *t < 0 || *t > p.Horizon*(1+typed):
		refuse("horizon", "has a time outside %s", spellAll([]float64{0, p.Horizon}))
	case p.Discrete && *t != math.Round(*t):
		refuse("horizon", "has a time that is not a whole number of periods")
	}
	*t = p.Before(min(*t, p.Horizon))
	if p.Inside != nil && p.Inside.Eval(p.bind(point, nil)) == 0 && !p.nearSide(point, 1) {
		refuse("inside", "is outside the domain: inside does not hold there")
	}
	if p.Wall != nil && !p.leaveWall(point) {
		refuse("wall", "is in the wall")
	}
	return point, nil
}

func (p *Problem) layOut(at map[string][]float64) []float64 {
	point := make([]float64, len(p.Regimes)+len(p.States)+1)
	names := append(slices.Clip(p.StateNames), Name{Name: "t", First: len(point) - 1, Size: 1})
	known := Words(names)
	for _, name := range slices.Sorted(maps.Keys(at)) {
		if !slices.Contains(known, name) {
			if p.Horizon == 0 {
				known = known[:len(known)-1]
			}
			fault.Raise(p.Fault("", "a point names %q, which is not a state%s", name, fault.Choices(name, known)))
		}
	}
	for _, name := range names {
		switch given, ok := at[name.Name]; {
		case !ok && name.Name == "t":
		case !ok:
			fault.Raise(p.Fault("", "a point needs a value for each state, and %s has none", name.Name))
		case len(given) == 1:
			copy(point[name.First:], slices.Repeat(given, name.Size))
		case len(given) == name.Size:
			copy(point[name.First:], given)
		default:
			fault.Raise(p.Fault("", "a point gives %d numbers for %s, which has %d", len(given), name.Name, name.Size))
		}
	}
	return point
}

// Words returns the names alone.
func Words(names []Name) []string {
	words := make([]string, len(names))
	for i, n := range names {
		words[i] = n.Name
	}
	return words
}

// Describe spells a point in the model's names, as in "x=0.1, y=2".
func (p *Problem) Describe(point []float64) string {
	words := spellNamed(p.StateNames, point)
	if last := len(p.Regimes) + len(p.States); last < len(point) && (p.Horizon > 0 || point[last] != 0) {
		words = append(words, "t="+spell(point[last]))
	}
	return strings.Join(words, ", ")
}

func spellNamed(names []Name, values []float64) []string {
	var words []string
	for _, n := range names {
		if n.Vector {
			words = append(words, n.Name+"="+spellAll(values[n.First:n.First+n.Size]))
		} else {
			words = append(words, n.Name+"="+spell(values[n.First]))
		}
	}
	return words
}

func spell(x float64) string {
	if math.IsInf(x, 0) {
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(x, 'g', -1, 64), "+"))
	}
	return strconv.FormatFloat(x, 'g', 8, 64)
}

func spellAll(xs []float64) string {
	const most = 12 // numbers that a message shows
	var words []string
	for _, x := range xs[:min(len(xs), most)] {
		words = append(words, spell(x))
	}
	if len(xs) > most {
		words = append(words, "...")
	}
	return "[" + strings.Join(words, ", ") + "]"
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// bind returns the values of the variables at a point, and of the actions unless action is nil.
func (p *Problem) bind(point, action []float64) map[*expr.Node]float64 {
	at := map[*expr.Node]float64{}
	for i, x := range p.Vars() {
		at[x] = point[i]
	}
	if action != nil {
		for i, a := range p.ActionVars() {
			at[a] = action[i]
		}
	}
	return at
}
