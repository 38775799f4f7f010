package compare

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/lehr-solver/lehr/internal/learn"
	"github.com/lehr-solver/lehr/internal/problem"
)

const (
	profileBins  = 24
	mostProfiles = 6
	tailShare    = 0.002 // of the time and the loss, that the outer bins take from beyond them
)

// A Profile is that of lehr.Comparison.
type Profile struct {
	State           string
	Edges           []float64
	Loss, Occupancy []float64
}

// Profiles adds up some stays in bins along each continuous state. It returns the states along which the loss differs most
// from the occupancy, the most telling first.
func Profiles(p *problem.Problem, stays []learn.Stay) (profiles []Profile) {
	var time, loss float64
	for _, s := range stays {
		time, loss = time+s.Time, loss+math.Abs(s.Loss)
	}
	if !(loss > 0) {
		return nil
	}
	stays, contrasts := slices.Clone(stays), map[string]float64{}
	for i, state := range p.States {
		k := len(p.Regimes) + i
		slices.SortFunc(stays, func(a, b learn.Stay) int { return cmp.Compare(a.Point[k], b.Point[k]) })
		lo, hi, sum := 0.0, 0.0, 0.0
		for _, s := range stays {
			if sum <= tailShare {
				lo = s.Point[k]
			}
			if sum <= 1-tailShare {
				hi = s.Point[k]
			}
			sum += (s.Time/time + math.Abs(s.Loss)/loss) / 2
		}
		if lo == hi {
			continue
		}
		profile := Profile{state.Var.Name, make([]float64, profileBins+1), make([]float64, profileBins), make([]float64, profileBins)}
		if floats.Span(profile.Edges, lo, hi); state.Log {
			floats.LogSpan(profile.Edges, lo, hi)
		}
		bin := 0
		for _, s := range stays {
			for bin < profileBins-1 && s.Point[k] >= profile.Edges[bin+1] {
				bin++
			}
			profile.Loss[bin], profile.Occupancy[bin] = profile.Loss[bin]+s.Loss, profile.Occupancy[bin]+s.Time
		}
		for bin, x := range profile.Loss {
			contrasts[profile.State] += math.Abs(x/loss - profile.Occupancy[bin]/time)
		}
		profiles = append(profiles, profile)
	}
	slices.SortStableFunc(profiles, func(a, b Profile) int { return cmp.Compare(contrasts[b.State], contrasts[a.State]) })
	return profiles[:min(len(profiles), mostProfiles)]
}
