package lehr

import (
	"fmt"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/shortfall"
)

// refute holds a learned answer against what a rival policy achieves. A fit can settle on a root of the equation that lets an
// unstable plant fall, and the residual along its own paths shows nothing of that.
func refute(d *backend.Model, a *backend.Answer, rival []backend.Estimate) {
	const standardErrors = 4
	for k, e := range rival {
		p := &a.Probes[k]
		excess := d.Sign * (p.Value - e.Value)
		if p.Error == nil || !(excess > *p.Error+standardErrors*e.StdErr+2*e.Bias) {
			continue
		}
		if p.Error = &excess; excess > *a.Error {
			a.Error, a.Reason = &excess, shortfall.Slow
			a.Short = fmt.Sprintf("the fit is not the optimum: the policy of the model's linearization achieves %.4g where it has %.4g",
				e.Value, p.Value)
		}
	}
}
