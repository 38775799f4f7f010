package linear

// banded is Gaussian elimination within a band, in the form of Grassmann, Taksar and Heyman: each pivot is the sum of
// what leaves its row, so nothing is subtracted, and a kill of 1e-20 beside rates of 1e10 still counts.
type banded struct {
	place   []int32   // by row of the grid: its turn in the elimination
	width   int       // no entry is farther from the diagonal
	rates   []float64 // by turn, 2·width+1 entries around the diagonal, which is not used
	kill    []float64
	inverse []float64 // of the pivots
	work    []float64
}

// newBanded orders a grid with the regimes varying fastest, and with a periodic last axis folded in two.
func newBanded(s Shape) *banded {
	n, length := s.size(), 1
	if len(s.Dims) > s.Regimes {
		length = s.Dims[len(s.Dims)-1]
	}
	d := &banded{place: make([]int32, n), kill: make([]float64, n), inverse: make([]float64, n), work: make([]float64, n)}
	for row := range n {
		i := row % length
		if length > 1 && s.wraps(len(s.Dims)-1) {
			i = min(2*i, 2*(length-i)-1)
		}
		d.place[row] = int32(i*(n/length) + row/length)
	}
	widen := func(i, j int) {
		if j >= 0 {
			d.width = max(d.width, int(d.place[i]-d.place[j]), int(d.place[j]-d.place[i]))
		}
	}
	for row := range n {
		for _, offset := range s.Offsets {
			widen(row, s.neighbor(row, offset))
		}
	}
	for _, link := range s.Links {
		widen(link[0], link[1])
	}
	d.rates = make([]float64, n*(2*d.width+1))
	return d
}

func (d *banded) reset() {
	clear(d.rates)
	clear(d.kill)
}

// at returns the index of the entry between two turns.
func (d *banded) at(i, j int) int { return i*2*d.width + d.width + j }

func (d *banded) addRate(row, column int, rate float64) {
	d.rates[d.at(int(d.place[row]), int(d.place[column]))] += rate
}

func (d *banded) addKill(row int, kill float64) { d.kill[d.place[row]] += kill }

// ahead returns the rates from turn k to the later ones.
func (d *banded) ahead(k int) []float64 {
	return d.rates[d.at(k, k+1):][:min(d.width, len(d.kill)-1-k)]
}

// behind returns the multipliers of turn k, and the turn of the first.
func (d *banded) behind(k int) ([]float64, int) {
	first := max(0, k-d.width)
	return d.rates[d.at(k, first):d.at(k, k)], first
}

func (d *banded) factor() {
	for k := range d.kill {
		ahead, pivot := d.ahead(k), d.kill[k]
		for _, rate := range ahead {
			pivot += rate
		}
		inverse, ends := 0.0, 1.0 // a row that nothing leaves has x = 0, so it ends whatever reaches it
		if usable(1 / pivot) {
			inverse, ends = 1/pivot, d.kill[k]/pivot
		}
		d.inverse[k] = inverse
		for i := k + 1; i <= k+len(ahead); i++ {
			row := d.rates[d.at(i, k):]
			if row[0] != 0 {
				d.kill[i] += row[0] * ends
				row[0] *= inverse
				for j, rate := range ahead {
					row[j+1] += row[0] * rate
				}
			}
		}
	}
}

// solve sets x to A⁻¹b.
func (d *banded) solve(x, b []float64, transpose bool) {
	y := d.work
	for row, k := range d.place {
		y[k] = b[row]
	}
	if transpose {
		for k := range y {
			y[k] *= d.inverse[k]
			for j, rate := range d.ahead(k) {
				y[k+1+j] += rate * y[k]
			}
		}
		for k := len(y) - 1; k >= 0; k-- {
			behind, first := d.behind(k)
			for j, share := range behind {
				y[first+j] += share * y[k]
			}
		}
	} else {
		for k := range y {
			behind, first := d.behind(k)
			y[k] += dot(behind, y[first:])
		}
		for k := len(y) - 1; k >= 0; k-- {
			y[k] = (y[k] + dot(d.ahead(k), y[k+1:])) * d.inverse[k]
		}
	}
	for row, k := range d.place {
		x[row] = y[k]
	}
}
