package lehr

import (
	"math"
	"testing"
)

// From 1 the process goes to 3 with probability 1/4, and from there back at once. So the law is (4/5, 1/5).
const twoLevels = "1,0,1,0.75,0 1,0,3,0.25,0 3,2,1,1,0"

func TestAnMDPHasStatisticsOfItsLaw(t *testing.T) {
	want := map[string]float64{
		"mean(state)": 1.4, "quantile(state, 0.8)": 1, "quantile(action, 0.81)": 2, "top(state, 0.2)": 0.6 / 1.4,
		"gini(state)": 0.8 * 0.2 * 2 / 1.4, "mean((state - mean(state))^2)": 0.64,
	}
	o := Options{Law: true}
	for name := range want {
		o.Stats = append(o.Stats, name)
	}
	s := succeeded(Solve(t.Context(), posedMDP(0.9, twoLevels), o))
	for name, x := range want {
		if !(math.Abs(s.Stats[name]-x) <= *s.StatErrors[name]+1e-12) || *s.StatErrors[name] > 1e-6 {
			t.Errorf("%s is %v ± %v, want %v", name, s.Stats[name], *s.StatErrors[name], x)
		}
	}
	if law := s.MDPPolicy().Law; math.Abs(law[0]-0.8) > *s.LawError {
		t.Errorf("the law is %v", law)
	}
}

func TestAnMDPWithAHorizonHasTheLawOfThoseStillRunning(t *testing.T) {
	m := *posedMDP(1, "1,0,1,0.5,0 1,0,3,0.25,0 1,0,9,0.25,0 3,2,1,1,0").MDP()
	m.Horizon = 2
	p := succeeded(FromMDP(&m))
	for time, want := range []float64{1, (0.5 + 3*0.25) / 0.75, (0.5 + 3*0.125) / 0.625} {
		s := succeeded(Solve(t.Context(), p, Options{At: []Point{{"state": "1"}}, Means: []string{"state"}, Time: new(float64(time))}))
		if math.Abs(s.Means["state"]-want) > 1e-12 {
			t.Errorf("the mean at %d is %v, want %v", time, s.Means["state"], want)
		}
	}
	for _, o := range []Options{{Means: []string{"action"}}, {Derivatives: []string{"state"}}, {Stats: []string{"state"}}} {
		if _, err := Solve(t.Context(), p, o); !IsBadInput(err) {
			t.Errorf("%+v gives %v", o, err)
		}
	}
}
