package paths

import "math"

// A moments holds the count, mean and sum of squared deviations of a sample.
type moments struct{ n, mean, squares float64 }

func (t *moments) add(x float64) { t.merge(moments{n: 1, mean: x}) }

func (t *moments) merge(u moments) {
	if u.n == 0 {
		return
	}
	apart, share := u.mean-t.mean, u.n/(t.n+u.n)
	t.n, t.mean, t.squares = t.n+u.n, t.mean+apart*share, t.squares+u.squares+apart*apart*share*t.n
}

func (t moments) deviation() float64 { return math.Sqrt(t.squares / max(1, t.n-1)) }

func (t moments) stderr() float64 { return t.deviation() / math.Sqrt(max(1, t.n)) }

// atLeast returns what the size of the mean is, less two standard errors.
func (t moments) atLeast() float64 { return max(0, math.Abs(t.mean)-2*t.stderr()) }

// levels is how many steps a trial compares: Δt, 2Δt and 4Δt, coupled by their noise as in multilevel Monte Carlo
// (Giles, Oper. Res. 56, 2008).
const levels = 3

// coarsest is the longest of those steps over the shortest.
const coarsest = 1 << (levels - 1)

// A batch sums up the outcomes of many paths.
type batch struct {
	total, cost, age moments
	tail             moments             // its size, of the paths that were Cut
	escaped          moments             // likewise
	differences      [levels - 1]moments // of the total, from each step to twice that
	ends             [Dropped + 1]int
}

// add counts one path, as walked with each step.
func (b *batch) add(outcomes [][]Outcome, path int) {
	o := outcomes[0][path]
	b.total.add(o.Total())
	b.cost.add(o.Cost)
	b.age.add(o.Age)
	b.ends[o.End]++
	var tails [Dropped + 1]float64
	tails[o.End] = math.Abs(o.Tail)
	b.tail.add(tails[Cut])
	b.escaped.add(tails[Escaped])
	for level, coarser := range outcomes[1:] {
		b.differences[level].add(coarser[path].Total() - outcomes[level][path].Total())
	}
}

func (b *batch) merge(c *batch) {
	b.total.merge(c.total)
	b.cost.merge(c.cost)
	b.age.merge(c.age)
	b.tail.merge(c.tail)
	b.escaped.merge(c.escaped)
	for level := range b.differences {
		b.differences[level].merge(c.differences[level])
	}
	for end, n := range c.ends {
		b.ends[end] += n
	}
}

// stepBias estimates the error that the finest step leaves, and what that is at least.
//
// At first order it is the change on halving. The halving before guards against a change that vanishes by chance,
// and where it proves that changes shrink by less than half, the order is taken as lower, down to ½.
// The estimate leans high by its own noise, since trials end when it happens to be low.
func (b *batch) stepBias() (estimate, least float64) {
	const noiseAllowance = 1.5 // standard errors
	last, before := b.differences[0], b.differences[1]
	ratio := 2.0
	if last.atLeast() > 0 {
		ratio = max(math.Sqrt2, min(2, (math.Abs(before.mean)+2*before.stderr())/last.atLeast()))
	}
	guard := before.atLeast() / 2
	return max(math.Abs(last.mean)/(ratio-1), guard) + noiseAllowance*last.stderr(), max(last.atLeast()/(ratio-1), guard)
}

// unfinished returns the size of what was taken on trust from the policy's Value.
func (b *batch) unfinished() float64 { return b.tail.mean + b.escaped.mean }
