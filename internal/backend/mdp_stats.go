package backend

import (
	"fmt"

	"github.com/lehr-solver/lehr/internal/expr"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/population"
	"github.com/lehr-solver/lehr/internal/shortfall"
	"github.com/lehr-solver/lehr/internal/statistic"
)

// An mdpInquiry is what a job asks of an MDP's law.
type mdpInquiry struct {
	names pairNames
	asked []population.Stat
	stats []*statistic.Statistic
}

func newMDPInquiry(j *Job) (q mdpInquiry, err error) {
	defer fault.Catch(&err)
	if len(j.Derivatives) > 0 {
		return q, fault.New("Options.Derivatives is for model files; an MDP has no parameters, and its states are labels")
	}
	q.names, q.asked = newPairNames(), j.stats()
	for _, stat := range q.asked {
		r := statistic.Reader{Resolver: expr.Over(q.names.state.Graph(), q.names.byName())}
		label, read := "Options.Stats", r.Read
		if stat.Mean {
			label, read = "Options.Means", r.ReadMean
		}
		syntax, err := expr.Parse(expr.Source{Label: label, Text: stat.Text})
		if err != nil {
			return q, err
		}
		s := read(syntax)
		s.Forbid(q.names.state, q.names.action)
		q.stats = append(q.stats, s)
	}
	return q, nil
}

// answer adds the statistics, and the law if that is wanted.
func (q mdpInquiry) answer(l *mdpLaw, a *Answer) (err error) {
	for k, s := range q.stats {
		l.doubt = 0
		r, err := s.Evaluate(l, nil)
		if err != nil {
			return err
		}
		stat, bound := q.asked[k], l.doubt*r.Size
		if a.put(stat, r.Value, Finite(bound)); l.doubt > l.job.Tol && a.Short == "" {
			a.Reason = shortfall.Rounding
			a.Short = fmt.Sprintf("%s has an error of %.2g, above the %.2g wanted", stat.Name(), bound, l.job.Tol*r.Size)
		}
	}
	if l.doubt = 0; l.job.Law {
		l.Law, err = l.masses()
		a.LawError = Finite(l.doubt)
	}
	return err
}
