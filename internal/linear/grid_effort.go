package linear

// An effort is a way to solve. Each is slower than the last on easy systems, and copes with harder ones.
type effort int

const (
	lightCycles effort = iota // in float32 alone if that meets the tolerance, and otherwise with Anderson mixing
	heavyCycles               // two sweeps each way on every level, with Anderson mixing
	elimination               // the solver for any graph
)

// paces say, by effort, how much a number of steps must cut the residual for that effort to be kept.
var paces = [...]struct {
	steps int
	cut   float64
}{lightCycles: {3, 0.15}, heavyCycles: {2 * memory, 0.3}, elimination: {2, 0.5}}

const (
	slowCycle = 0.45 // float32 cycles are given up at the second that leaves more of the residual than this
	firstRise = 15   // or if the first multiplies it by more than this
)

// escalation remembers the effort that the last matrix took, for the next one is usually like it.
type escalation struct {
	effort         effort
	age, retryWait int // in matrices
}

// newMatrix gives less effort another chance now and then.
func (e *escalation) newMatrix() {
	e.effort = min(e.effort, heavyCycles)
	if e.age++; e.effort > lightCycles && e.age > 8+e.retryWait {
		e.effort, e.age, e.retryWait = lightCycles, 0, 2*e.age
	}
}

const (
	briefTol  = 1e-5 // a solve to a smaller tolerance takes so many cycles that fresh coarse levels pay
	goodPace  = 0.2  // coarse levels are kept while cycles leave less of the residual than this
	stalePace = 0.35 // and are replaced in mid-solve when a cycle leaves more than this
)

// reuse decides when the coarse levels of an earlier matrix may serve a new one. Late in Newton's method, and from one
// time step to the next, they hardly change.
type reuse struct {
	stale, fit  bool    // the levels are from an earlier matrix; they served well in the last solve
	fresh       float64 // the pace when they were new
	rest, pause int     // in matrices: until the next try, and after the next failure
}

// try says whether to keep the levels for a new matrix.
func (r *reuse) try() bool {
	r.rest--
	r.stale = r.fit && r.rest < 0
	return r.stale
}

// note takes the share of the residual that the cycles of a solve left, on average.
func (r *reuse) note(pace float64) {
	if !r.stale {
		r.fresh = pace
	}
	r.fit = pace < min(goodPace, 2*r.fresh+0.05)
}

func (r *reuse) fail() {
	r.stale, r.fit, r.rest, r.pause = false, false, r.pause+1, 2*r.pause+1
}
