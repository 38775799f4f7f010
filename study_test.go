package lehr_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/lehr-solver/lehr"
)

func mustStudy(t testing.TB, p *lehr.Problem, o lehr.StudyOptions) *lehr.StudyResult {
	t.Helper()
	s, err := lehr.Study(t.Context(), p, o)
	if err != nil {
		t.Fatal(err)
	}
	if s.Short != "" && o.Memory == 0 {
		t.Fatalf("short: %s", s.Short)
	}
	return s
}

// The loss is of the order of the squared temperature for finite actions, and of the temperature for an interval.
func TestRates(t *testing.T) {
	for name, want := range map[string][]float64{"basic-finite.toml": {-2, -1.03}, "basic-interval.toml": {-1, -0.47}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := mustStudy(t, openCase(t, name), lehr.StudyOptions{
				Options: atX(0.3), Descent: lehr.Descent{Until: 1000}, Schedules: []string{"1/(1+s)", "1/sqrt(1+s)"},
			})
			for k, run := range s.Runs {
				wantNear(t, "the rate of "+run.Schedule, *run.Rate, want[k], 0.1)
				for _, m := range run.Trace {
					p := m.Probes[0]
					wantNear(t, "the loss", p.Value-*p.Optimum, *p.Loss, 1e-14)
					if !(*p.Loss < *p.LossBound) {
						t.Errorf("%s at s = %g loses %g, above the bound %g", run.Schedule, m.S, *p.Loss, *p.LossBound)
					}
				}
			}
		})
	}
}

// On one interval action with the cost (a - 1/2)², a policy at the temperature T loses T/2 once T is small.
const parabola = `actions.a.range = [-2, 3]; minimize.running = "(a - 0.5)^2"`

func TestSchedulesInSAreRerun(t *testing.T) {
	run := mustStudy(t, posed(parabola), lehr.StudyOptions{Descent: recording(100, 1000), Schedules: []string{"horizon"}}).Runs[0]
	for _, m := range run.Trace {
		wantNear(t, "τ", m.Tau, 1/m.S, 1e-15)
		wantNear(t, "the loss", *m.Probes[0].Loss, 0.5/(m.S*(1-1/math.E)), 1e-9)
	}
	wantNear(t, "the rate", *run.Rate, -1, 1e-6)

	run = mustStudy(t, posed(parabola), lehr.StudyOptions{Schedules: []string{"1/log(S)"}}).Runs[0]
	wantNear(t, "the first time at which 1/log(S) is finite", run.Trace[0].S, 2, 0)
}

func TestBetas(t *testing.T) {
	betas := []float64{0.3, 0.5, 0.8, 1}
	s := mustStudy(t, posed(parabola), lehr.StudyOptions{Descent: lehr.Descent{Until: 1e7}, Betas: betas})
	for k, proven := range []float64{-0.3, -0.5, -0.2} {
		run := s.Runs[k]
		wantNear(t, "β", *run.Beta, betas[k], 0)
		wantNear(t, "the rate", *run.Rate, -betas[k], 0.03)
		wantNear(t, "the guarantee", run.Guaranteed.Rate, proven, 0)
	}
	if s.Runs[3].Guaranteed != nil {
		t.Errorf("nothing is proven of 1/(1+s) on an interval, but it has %v", s.Runs[3].Guaranteed)
	}
	_, _, lines := saveBoth(t, s)
	if !strings.HasPrefix(lines[0], "schedule,beta,rate,") || !strings.Contains(lines[0], "loss,loss_bound") {
		t.Errorf("the table's header is %q", lines[0])
	}
}

func TestGuaranteesGoByValue(t *testing.T) {
	sources := map[string]string{
		"(s+1)^-1": "Theorem 2.16", "power:1/2": "Theorem 2.17", "S^-1": "Theorem 2.11", "log-horizon": "Theorem 2.13",
		"none": "(11)", "log-harmonic": "Remark 2.18", "constant:0.1": "", "2/(1+s)": "",
	}
	for schedule, want := range sources {
		run := mustStudy(t, numbered(t), lehr.StudyOptions{Descent: recording(2, 10), Schedules: []string{schedule}}).Runs[0]
		if g := run.Guaranteed; g == nil && want != "" || g != nil && g.Source != want {
			t.Errorf("%s has the guarantee %v, want %q", schedule, g, want)
		}
	}
}

func TestLossOfAnMDPGoesBelowRounding(t *testing.T) {
	run := mustStudy(t, numbered(t), lehr.StudyOptions{Descent: recording(20, 200), Schedules: []string{"0"}}).Runs[0]
	for _, m := range run.Trace {
		p := m.Probes[0]
		wantNear(t, "the loss's logarithm", math.Log(*p.Loss), math.Log(2/(1+math.Exp(m.S))), 1e-6)
		wantNear(t, "the bound (11)", *p.LossBound, 2*math.Ln2/m.S, 1e-9)
	}
}

func TestStudySaysWhenTheRateStillMoves(t *testing.T) {
	o := lehr.StudyOptions{Options: atX(0.3), Descent: lehr.Descent{Until: 1e6}, Schedules: []string{"harmonic"}}
	o.Memory = 1 << 20
	if s := mustStudy(t, openCase(t, "basic-finite.toml"), o); !strings.Contains(s.Short, "still moves") {
		t.Errorf("the study is short because %q", s.Short)
	}
}

func BenchmarkStudy(b *testing.B) {
	for _, name := range []string{"basic-finite.toml", "basic-interval.toml"} {
		for _, schedule := range []string{"harmonic", "root", "horizon", "none", "0.1", "power:0.1"} {
			b.Run(name+"/"+schedule, func(b *testing.B) {
				p := openCase(b, name)
				o := lehr.StudyOptions{Options: atX(0.3), Descent: lehr.Descent{Until: 1e4}, Schedules: []string{schedule}}
				for b.Loop() {
					mustStudy(b, p, o)
				}
			})
		}
	}
}

func TestConstantSchedulesMeetTheirRates(t *testing.T) {
	for name, schedule := range map[string]string{"basic-finite.toml": "horizon", "basic-interval.toml": "log-horizon"} {
		o := lehr.StudyOptions{Options: atX(0.3), Descent: recording(30, 300), Schedules: []string{schedule}}
		run := mustStudy(t, openCase(t, name), o).Runs[0]
		// Over this decade, the theorem's factor of ln² S adds 0.45 to a slope.
		if allowed := run.Guaranteed.Rate + 0.45; !(*run.Rate < *run.BoundRate+0.1 && *run.BoundRate < allowed) {
			t.Errorf("%s has the rate %g, and its bound %g", schedule, *run.Rate, *run.BoundRate)
		}
	}
}

// By Laplace's method, H_τ - H for the parabola is τ·ln(5/√(πτ)).
func TestBiasOfAnInterval(t *testing.T) {
	for _, m := range mustFlow(t, posed(parabola), lehr.FlowOptions{Descent: recording(1e2, 1e6), Diagnose: true}).Trace {
		wantNear(t, "the bound on the bias", m.Probes[0].BiasBound, m.Tau*math.Log(5/math.Sqrt(math.Pi*m.Tau)), 1e-8)
	}
}

// Wherever the switch of action falls among the nodes, the loss is that of the diffusion. Here the optimum is 0, the two actions
// differ by x - c, and the Green's function is (1 - |c|): so the loss is about that times π²/(6w²).
func TestRateDoesNotDependOnTheNodes(t *testing.T) {
	for _, c := range []float64{0, 1.0 / 2048} {
		p := posed(fmt.Sprintf(`states.x.range = [-1, 1]; actions.a.values = [-1, 1]; dynamics.dx = "dW"
			minimize = { running = "max(a*(x - %v), 0)", exit = 0 }`, c))
		run := mustStudy(t, p, lehr.StudyOptions{Options: atX(0), Descent: recording(500, 5000), Schedules: []string{"none"}}).Runs[0]
		wantNear(t, "the rate", *run.Rate, -2, 0.03)
		wantNear(t, "the loss times w²", *run.Trace[1].Probes[0].Loss*5000*5000, (1-c)*math.Pi*math.Pi/6, 0.05)
	}
}
