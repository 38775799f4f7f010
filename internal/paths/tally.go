package paths

import "math"

// A tally is the count, mean and sum of squared deviations of a sample.
type tally struct{ n, mean, squares float64 }

func (t *tally) add(x float64) { t.merge(tally{n: 1, mean: x}) }

func (t *tally) merge(u tally) {
	if u.n == 0 {
		return
	}
	apart, share := u.mean-t.mean, u.n/(t.n+u.n)
	t.n, t.mean, t.squares = t.n+u.n, t.mean+apart*share, t.squares+u.squares+apart*apart*share*t.n
}

func (t tally) deviation() float64 { return math.Sqrt(t.squares / max(1, t.n-1)) }

func (t tally) stderr() float64 { return t.deviation() / math.Sqrt(max(1, t.n)) }

// atLeast returns what the size of the mean is, beyond reasonable doubt.
func (t tally) atLeast() float64 { return max(0, math.Abs(t.mean)-2*t.stderr()) }

// levels is how many steps a trial compares: Δt, 2Δt and 4Δt.
const levels = 3

// A batch sums up the outcomes of many paths.
type batch struct {
	total, cost, age tally
	tail             tally             // its size, of the paths that were Cut
	strayed          tally             // likewise
	rises            [levels - 1]tally // of the total, from each step to twice that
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
	b.strayed.add(tails[Strayed])
	for level, coarser := range outcomes[1:] {
		b.rises[level].add(coarser[path].Total() - outcomes[level][path].Total())
	}
}

func (b *batch) merge(c *batch) {
	b.total.merge(c.total)
	b.cost.merge(c.cost)
	b.age.merge(c.age)
	b.tail.merge(c.tail)
	b.strayed.merge(c.strayed)
	for level := range b.rises {
		b.rises[level].merge(c.rises[level])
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
	last, before := b.rises[0], b.rises[1]
	ratio := 2.0
	if last.atLeast() > 0 {
		ratio = max(math.Sqrt2, min(2, (math.Abs(before.mean)+2*before.stderr())/last.atLeast()))
	}
	guard := before.atLeast() / 2
	return max(math.Abs(last.mean)/(ratio-1), guard) + 1.5*last.stderr(), max(last.atLeast()/(ratio-1), guard)
}

// unfinished returns the size of what was taken on trust from the policy's Value.
func (b *batch) unfinished() float64 { return b.tail.mean + b.strayed.mean }
