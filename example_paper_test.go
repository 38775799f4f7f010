package lehr_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/model"
)

// compiled returns the problem that a model's text states.
func compiled(text string) *lehr.Problem {
	m, err := model.Parse("example.toml", []byte(text))
	if err != nil {
		log.Fatal(err)
	}
	p, err := lehr.Compile(m, nil)
	if err != nil {
		log.Fatal(err)
	}
	return p
}

const leaveInterval = `
states.x.range = [-1, 1]
actions.a.values = [-1, 0, 1]
dynamics.dx = "a*dt + 0.8*dW"
minimize = { running = "1 + 0.5*x + 0.3*a^2 + 0.2*a*x", exit = "0.25*x", discount = 0.1 }`

func ExampleFlow() {
	f, err := lehr.Flow(context.Background(), compiled(leaveInterval), lehr.FlowOptions{
		Options:  lehr.Options{At: []lehr.Point{{"x": 0.3}}},
		Descent:  lehr.Descent{Record: []float64{1, 10, 100}},
		Schedule: "1/(1+s)",
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range f.Trace {
		fmt.Printf("s = %3g: value %.3f, regularized %.3f\n", m.S, m.Probes[0].Value, m.Probes[0].Regularized)
	}
	// Output:
	// s =   1: value 1.145, regularized 1.214
	// s =  10: value 0.922, regularized 0.971
	// s = 100: value 0.904, regularized 0.911
}

// The theorems are upper bounds. On this model the flow converges at twice the rate that they prove.
func ExampleStudy() {
	study, err := lehr.Study(context.Background(), compiled(leaveInterval), lehr.StudyOptions{
		Options:   lehr.Options{At: []lehr.Point{{"x": 0.3}}},
		Descent:   lehr.Descent{Until: 1000},
		Schedules: []string{"harmonic", "root"},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range study.Runs {
		fmt.Printf("%s: measured %.1f, proven %.1f by %s\n", run.Schedule, *run.Rate, run.Guaranteed.Rate, run.Guaranteed.Source)
	}
	// Output:
	// 1/(1+s): measured -2.0, proven -1.0 by Theorem 2.16
	// 1/sqrt(1+s): measured -1.0, proven -0.5 by Theorem 2.17
}

// A variance is not linear in the measure. Among the laws on 0, 1 and 4, the one of greatest variance splits its mass
// between the ends.
func ExampleDescend() {
	atoms := []float64{0, 1, 4}
	moments := func(m []float64) (mean, square float64) {
		for i, a := range atoms {
			mean, square = mean+m[i]*a, square+m[i]*a*a
		}
		return mean, square
	}
	minusVariance := lehr.Functional{
		Reference: []float64{1, 1, 1},
		Value: func(m []float64) float64 {
			mean, square := moments(m)
			return mean*mean - square
		},
		Variation: func(dst, m []float64) {
			mean, _ := moments(m)
			for i, a := range atoms {
				dst[i] = 2*mean*a - a*a
			}
		},
	}
	trace, err := lehr.Descend(context.Background(), minusVariance, lehr.DescendOptions{Descent: lehr.Descent{Record: []float64{10}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("weights %.3f, variance %.3f\n", trace[0].Weights, -trace[0].Value)
	// Output: weights [0.500 0.000 0.500], variance 4.000
}

// With two actions that cost 0 and 1, the cost of a softmax policy is the logistic function of its logit.
// That is not convex: at the middle of two logits it lies above the chord.
func Example_softmaxIsNotConvex() {
	bandit := compiled(`actions.a.values = [0, 1]` + "\n" + `minimize.running = "a"`)
	cost := func(logit float64) float64 {
		a, err := lehr.Assess(context.Background(), bandit, lehr.AssessOptions{Policy: fmt.Sprint(logit, "*a")})
		if err != nil {
			log.Fatal(err)
		}
		return a.Probes[0].Value
	}
	fmt.Printf("middle %.3f, chord %.3f\n", cost(2), (cost(0)+cost(4))/2)
	// Output: middle 0.881, chord 0.741
}

// The cost ∫u²dt of dX = u dt is convex in an open-loop control. In the feedback u = -kx it is k(1 - e^(-2k))/2 from x = 1,
// because the feedback also moves the state that it is fed, and that is not convex.
func Example_feedbackIsNotConvex() {
	regulator := compiled(`
		states.x = { range = [0, 1.5], boundary = "reflect" }
		actions.u.range = [-5, 0]
		dynamics.dx = "u*dt"
		minimize = { running = "u^2", horizon = 1 }`)
	cost := func(gain float64) float64 {
		c, err := lehr.Compare(context.Background(), regulator, lehr.CompareOptions{
			Options: lehr.Options{At: []lehr.Point{{"x": 1}}, Tol: 1e-3},
			Policy:  []string{fmt.Sprint("u=-x*", gain)},
		})
		if err != nil {
			log.Fatal(err)
		}
		return c.Probes[0].Value
	}
	fmt.Printf("middle %.2f, chord %.2f\n", cost(2), (cost(1)+cost(3))/2)
	// Output: middle 0.98, chord 0.96
}

// Softmax policy gradient converges without convexity, because the gradient dominates the loss: its length is at least the
// loss times the probability of the best action. That probability can be small for a long time, and then so is the progress.
// Mirror descent has no such factor.
func Example_gradientDominance() {
	bandit := compiled(`actions.a.values = [0, 0.2, 1]` + "\n" + `minimize.running = "a"`)
	follow := func(method string) *lehr.FlowResult {
		f, err := lehr.Flow(context.Background(), bandit, lehr.FlowOptions{
			Descent:  lehr.Descent{Record: []float64{1, 30, 1000}},
			Start:    lehr.Start{Initial: "-3*(a == 0)", Method: method},
			Schedule: "none",
			Diagnose: true,
		})
		if err != nil {
			log.Fatal(err)
		}
		return f
	}
	gradient, mirror := follow("gradient"), follow("mirror")
	for k, m := range gradient.Trace {
		loss, length, best := *m.Probes[0].Loss, math.Sqrt(-m.Probes[0].Slope), gradient.Laws[k].Weight[0]
		fmt.Printf("s = %4g: loss %.3f, dominated: %t; mirror descent's loss %.3f\n",
			m.S, loss, length >= best*loss, *mirror.Trace[k].Probes[0].Loss)
	}
	// Output:
	// s =    1: loss 0.511, dominated: true; mirror descent's loss 0.430
	// s =   30: loss 0.218, dominated: true; mirror descent's loss 0.009
	// s = 1000: loss 0.198, dominated: true; mirror descent's loss 0.000
}
