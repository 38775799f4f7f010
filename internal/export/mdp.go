package export

import (
	"context"
	"strconv"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/mdp"
	"github.com/lehr-solver/lehr/internal/par"
)

func (f *File) ofMDP(ctx context.Context, pool *par.Pool, s *backend.MDPSolution) (err error) {
	m, periods := s.Of.MDP, []mdp.Result{*s.Result}
	each, once := 2*m.Size(), len(m.States)+len(s.Relative)
	if s.Weight != nil {
		each, once = each+len(m.Action), once+m.Size()+len(m.Action)
	}
	if err := checkSize(once+each*min(max(m.Horizon, 1), MaxNumbers), ""); err != nil {
		return err
	}
	if m.Horizon > 0 {
		if periods, err = s.Plan(ctx, pool, 0, m.Horizon, true); err != nil {
			return err
		}
	}
	var values, weights []float64
	for _, period := range periods {
		values, weights = append(values, period.Value...), append(weights, period.Weight...)
	}
	data := struct {
		*File
		States, Pairs, Horizon              int
		Labels, ActionLabels, Soft, Average bool
	}{f, m.Size(), len(m.Action), m.Horizon, m.States != nil, m.Actions != nil, s.Weight != nil, m.Average}
	f.write = func(p *printer) {
		integers := func(name string, n int, at func(int) int32) {
			p.array("static const long "+f.Prefix+name, n, func(i int) string { return strconv.Itoa(int(at(i))) })
		}
		f.fill(p, "mdp.c.tmpl", "head", data)
		if data.Labels {
			p.texts(f.Prefix+"_state_names", m.States)
		}
		if data.ActionLabels {
			p.texts(f.Prefix+"_action_names", m.Actions)
		}
		p.numbers(f.Prefix+"_values", values)
		if m.Average {
			p.numbers(f.Prefix+"_relative_values", s.Relative)
		}
		integers("_choices", len(values), func(i int) int32 {
			if pair := periods[i/m.Size()].Choice[i%m.Size()]; pair >= 0 {
				return m.Action[pair]
			}
			return -1
		})
		if data.Soft {
			integers("_first_pair", len(m.First), func(state int) int32 { return m.First[state] })
			integers("_pair_actions", len(m.Action), func(pair int) int32 { return m.Action[pair] })
			p.numbers(f.Prefix+"_probabilities", weights)
		}
		f.fill(p, "mdp.c.tmpl", "body", data)
	}
	return nil
}
