package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type object = map[string]any

// An outcome is the part of the JSON output that a case describes.
type outcome struct {
	Status             string
	Gap, Error         *float64
	Probes             []object
	Means              object
	MeanErrors         object `json:"mean_errors"`
	Stats, Equilibrium object
	StatErrors         object `json:"stat_errors"`
	EquilibriumErrors  object `json:"equilibrium_errors"`
	Trace              []struct {
		S      float64
		Probes []object
	}
}

func (o *outcome) probes() []object {
	all := slices.Clone(o.Probes)
	for _, row := range o.Trace {
		all = append(all, row.Probes...)
	}
	return all
}

// A knownCase is a problem with an answer from elsewhere. The README of the cases describes its keys.
type knownCase struct {
	outcome
	Command, Input   string
	Args, Refuse     []string
	Tau, Tol, Within float64
	ActionWithin     float64 `json:"action_within"`
	ExactTo          float64 `json:"exact_to"`
	Looser           map[string]float64
	Certified, Slow  bool
	SolvedAt         []object `json:"solved_at"`
}

func TestCases(t *testing.T) {
	paths, err := filepath.Glob("../../testdata/cases/*/*.json")
	if err != nil || len(paths) == 0 {
		t.Fatal("no cases", err)
	}
	for _, path := range paths {
		stem, folder := strings.TrimSuffix(path, ".json"), filepath.Base(filepath.Dir(path))
		t.Run(folder+"/"+filepath.Base(stem), func(t *testing.T) {
			c := readCase(t, path)
			switch {
			case slices.Contains([]string{"trust", "control", "desk", "moves", "periods", "populations", "plants"}, folder) && testing.Short():
				t.Skip("takes seconds")
			case folder != "high" && !c.Slow:
				t.Parallel()
			case os.Getenv("LEHR_LONG") != "1":
				t.Skip("it is slow; make test-long runs it")
			}
			c.run(t, stem)
		})
	}
}

func readCase(t *testing.T, path string) *knownCase {
	c := &knownCase{Command: "solve", ActionWithin: 0.02, Certified: true}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, c)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *knownCase) arguments(stem string, probes []object) []string {
	args := []string{c.Command, filepath.Join(filepath.Dir(stem), cmp.Or(c.Input, filepath.Base(stem)+".toml")), "--json"}
	if c.Tau != 0 {
		args = append(args, "--tau", fmt.Sprint(c.Tau))
	}
	if c.Tol != 0 {
		args = append(args, "--tol", fmt.Sprint(c.Tol))
	}
	return slices.Concat(args, atFlags(probes), c.Args)
}

func atFlags(probes []object) (args []string) {
	for _, probe := range probes {
		var words []string
		for name, x := range probe["at"].(object) {
			if _, isVector := x.([]any); isVector {
				x = strings.ReplaceAll(fmt.Sprint(x), " ", ",")
			}
			words = append(words, fmt.Sprint(name, "=", x))
		}
		if len(words) > 0 {
			args = append(args, "--at", strings.Join(words, ","))
		}
	}
	return args
}

func (c *knownCase) run(t *testing.T, stem string, more ...string) {
	if c.SolvedAt != nil {
		c.runSaved(t, stem)
		return
	}
	probes := c.Probes
	if len(c.Trace) > 0 {
		probes = c.Trace[0].Probes
	}
	var stdout, stderr bytes.Buffer
	status := Run(t.Context(), append(c.arguments(stem, probes), more...), &stdout, &stderr)
	if len(c.Refuse) > 0 && (status == statusBadInput || len(c.Probes) == 0) {
		cause := strings.NewReplacer(stem, "", filepath.Base(stem), "").Replace(stderr.String())
		for _, pattern := range c.Refuse {
			if status != statusBadInput || !regexp.MustCompile("(?i)"+pattern).MatchString(cause) {
				t.Errorf("want status 2 and /%s/, got status %d: %s", pattern, status, &stderr)
			}
		}
		return
	}
	if status != statusDone && (status != statusShort || c.Command != "learn") {
		t.Fatalf("status %d: %s", status, &stderr)
	}
	var got outcome
	var keys object
	if err := cmp.Or(json.Unmarshal(stdout.Bytes(), &got), json.Unmarshal(stdout.Bytes(), &keys)); err != nil {
		t.Fatal(err)
	}
	if len(got.Trace) != len(c.Trace) || len(got.probes()) != len(c.probes()) {
		t.Fatalf("the wrong number of times or probes: %s", &stdout)
	}
	for i, want := range c.Trace {
		if math.Abs(got.Trace[i].S-want.S) > 1e-9*want.S {
			t.Errorf("records s = %v, want %v", got.Trace[i].S, want.S)
		}
	}
	c.checkInfinite(t, got.probes())
	c.checkOwnErrors(t, &got)
	c.checkImpulses(t, got.Probes)
	c.checkFigures(t, 1, []object{got.Stats}, []object{got.StatErrors}, []object{c.Stats})
	c.checkFigures(t, 1, []object{got.Equilibrium}, []object{got.EquilibriumErrors}, []object{c.Equilibrium})
	c.checkFigures(t, 10, under("derivatives", got.Probes), under("derivative_errors", got.Probes), under("derivatives", c.Probes))
	c.checkFields(t, append(got.probes(), got.Means), append(c.probes(), c.Means))
	c.checkActions(t, got.probes(), c.probes())
	_, hasError := keys["error"]
	c.checkClaims(t, &got, hasError)
	switch {
	case c.Command != "solve" || !c.Certified || got.Status == "certified" && got.Gap != nil:
	case more != nil:
		t.Error("the gap is not proven")
	default: // a scheme without a proof may serve, if --gap still gets one
		_, scale := miss(t, "value", got.Probes, c.Probes)
		c.run(t, stem, "--gap", fmt.Sprint(1e-6*scale))
	}
}

// runSaved solves at some points and evaluates at others, each of which must be as good as its own error says.
func (c *knownCase) runSaved(t *testing.T, stem string) {
	var first []object
	for _, at := range c.SolvedAt {
		first = append(first, object{"at": at})
	}
	var stdout, stderr bytes.Buffer
	saved := filepath.Join(t.TempDir(), "result.npz")
	if status := Run(t.Context(), append(c.arguments(stem, first), "-o", saved), io.Discard, &stderr); status != statusDone {
		t.Fatalf("the solve ends with status %d: %s", status, &stderr)
	}
	status := Run(t.Context(), append([]string{"eval", saved, "--json"}, atFlags(c.Probes)...), &stdout, &stderr)
	if status == statusBadInput && c.Within == 0 && strings.Contains(stderr.String(), "outside") {
		return
	}
	var got outcome
	if err := json.Unmarshal(stdout.Bytes(), &got); err != nil || status != statusDone && status != statusShort {
		t.Fatalf("eval ends with status %d: %s", status, &stderr)
	}
	off, scale := miss(t, "value", got.Probes, c.Probes)
	if status == statusDone && off > 20*c.tol()*scale || c.Within > 0 && off > c.Within*scale {
		t.Errorf("status %d, and off by %.1e", status, off/scale)
	}
	for i, want := range c.Probes {
		probe := got.Probes[i]
		if probe["error"] == nil {
			t.Errorf("at %v the error is unknown", want["at"])
		}
		checkError(t, fmt.Sprint("the value at ", want["at"]), probe["value"], want["value"], probe["error"], 2, c.exactTo()*scale)
		actions, _ := want["action"].(object)
		for name, action := range actions {
			checkError(t, fmt.Sprint(name, " at ", want["at"]), probe["action"].(object)[name], action,
				probe["action_error"].(object)[name], 2, 1e-9)
		}
	}
}

// checkError holds a number to a multiple of its error. An error of null claims nothing.
func checkError(t *testing.T, name string, got, want, claimed any, times, inexact float64) {
	if claimed, known := claimed.(float64); known && !(math.Abs(got.(float64)-want.(float64)) <= times*claimed+inexact) {
		t.Errorf("%s is %v ± %.1e, want %v", name, got, claimed, want)
	}
}

// checkOwnErrors holds each value and each mean of a solve against its own error.
func (c *knownCase) checkOwnErrors(t *testing.T, got *outcome) {
	if c.Command != "solve" {
		return
	}
	_, scale := miss(t, "value", got.Probes, c.Probes)
	for i, want := range c.Probes {
		if probe := got.Probes[i]; want["value"] != nil {
			checkError(t, fmt.Sprint("the value at ", want["at"]), probe["value"], want["value"], probe["error"], 2, c.exactTo()*scale)
		}
	}
	for name, want := range c.Means {
		const exactTo = 1e-4 // the means of most cases come from another discretization
		checkError(t, "the mean of "+name, got.Means[name], want, got.MeanErrors[name], 2, exactTo*math.Abs(want.(float64)))
	}
}

// checkInfinite checks the probes that have no finite value, and leaves nothing in them for the other checks.
func (c *knownCase) checkInfinite(t *testing.T, got []object) {
	for i, want := range c.probes() {
		if want["infinite"] != got[i]["infinite"] || want["infinite"] == true && got[i]["value"] != nil {
			t.Fatalf("got %v, want %v", got[i], want)
		}
		if want["infinite"] == true {
			delete(want, "infinite")
			delete(want, "value")
		}
	}
}

// gather returns the leaves under a key of each wanted object that has it, and of its counterpart.
func gather(t *testing.T, key string, got, want []object) (found, wanted []any) {
	for i := range want {
		if x, ok := want[i][key]; ok {
			found, wanted = append(found, leaves(got[i][key])...), append(wanted, leaves(x)...)
		}
	}
	if len(found) != len(wanted) || slices.Contains(found, nil) {
		t.Fatalf("%s is %v, want %v", key, found, wanted)
	}
	return found, wanted
}

func leaves(x any) []any {
	if list, ok := x.([]any); ok {
		return list
	}
	return []any{x}
}

func keysIn(objects []object) []string {
	all := object{}
	for _, o := range objects {
		maps.Copy(all, o)
	}
	return slices.Sorted(maps.Keys(all))
}

// miss returns the largest difference under a key, and the largest wanted size.
func miss(t *testing.T, key string, got, want []object) (off, scale float64) {
	found, wanted := gather(t, key, got, want)
	for i, x := range wanted {
		if _, isFlag := x.(bool); isFlag {
			if found[i] != x {
				t.Errorf("%s is %v, want %v", key, found, wanted)
			}
			continue
		}
		off, scale = max(off, math.Abs(found[i].(float64)-x.(float64))), max(scale, math.Abs(x.(float64)))
	}
	return off, cmp.Or(scale, 1)
}

func (c *knownCase) tol() float64 { return cmp.Or(c.Tol, 1e-4) }

func (c *knownCase) exactTo() float64 {
	if c.Command == "solve" || c.Command == "learn" {
		return cmp.Or(c.ExactTo, 1e-6)
	}
	return cmp.Or(c.ExactTo, 1e-5)
}

func (c *knownCase) checkFields(t *testing.T, got, want []object) {
	for _, key := range keysIn(want) {
		if key == "at" || key == "action" || key == "impulse" || key == "derivatives" {
			continue
		}
		if off, scale := miss(t, key, got, want); off > cmp.Or(c.Looser[key], c.Within, 2*c.tol())*scale {
			t.Errorf("%s is off by %.1e", key, off/scale)
		}
	}
}

// checkFigures holds named numbers to a multiple of the tolerance, and to their own errors.
func (c *knownCase) checkFigures(t *testing.T, looser float64, got, errors, want []object) {
	for _, name := range keysIn(want) {
		off, scale := miss(t, name, got, want)
		if off > cmp.Or(c.Looser[name], looser*cmp.Or(c.Within, 2*c.tol()))*scale {
			t.Errorf("%s is off by %.1e", name, off/scale)
		}
		for i := range want {
			if errors[i][name] == nil {
				t.Errorf("the error of %s is unknown", name)
			} else if want[i][name] != nil {
				checkError(t, name, got[i][name], want[i][name], errors[i][name], 2, 10*c.exactTo()*scale)
			}
		}
	}
}

// under returns the object that each of some holds under a key, or nil.
func under(key string, all []object) (parts []object) {
	for _, o := range all {
		part, _ := o[key].(object)
		parts = append(parts, part)
	}
	return parts
}

func (c *knownCase) checkActions(t *testing.T, got, want []object) {
	for i := range want {
		got[i], _ = got[i]["action"].(object)
		want[i], _ = want[i]["action"].(object)
	}
	for _, name := range keysIn(want) {
		found, wanted := gather(t, name, got, want)
		if _, isLabel := wanted[0].(string); isLabel {
			if !slices.Equal(found, wanted) {
				t.Errorf("the actions are %v, want %v", found, wanted)
			}
			continue
		}
		var off, size float64
		for i, x := range wanted {
			off, size = math.Hypot(off, found[i].(float64)-x.(float64)), math.Hypot(size, x.(float64))
		}
		if share := off / max(size, 0.01); share > c.ActionWithin {
			t.Errorf("the action %s is off by %.1e", name, share)
		}
	}
}

func (c *knownCase) checkImpulses(t *testing.T, got []object) {
	for i, probe := range c.Probes {
		_, stated := probe["impulse"]
		want, _ := probe["impulse"].(object)
		made, _ := got[i]["impulse"].(object)
		if stated && made["name"] != want["name"] {
			t.Fatalf("the impulse is %v, want %v", made, want)
		}
		targets, _ := want["to"].(object)
		for name, to := range targets {
			if x := made["to"].(object)[name].(float64); math.Abs(x-to.(float64)) > c.ActionWithin*max(math.Abs(to.(float64)), 0.1) {
				t.Errorf("the impulse goes to %s = %v, want %v", name, x, to)
			}
		}
	}
}

// checkClaims holds the reported error and gap against the true error.
func (c *knownCase) checkClaims(t *testing.T, got *outcome, hasError bool) {
	if !slices.Contains(keysIn(c.probes()), "value") {
		return
	}
	off, scale := miss(t, "value", got.probes(), c.probes())
	gap := *cmp.Or(got.Gap, new(0.0))
	claimed := cmp.Or(*cmp.Or(got.Error, new(0.0)), gap)
	useful, slack := 2*c.tol(), 2.0
	if c.Command == "learn" {
		useful, slack = 100*c.Within, 5
	}
	switch {
	case got.Error == nil && (c.Command == "learn" || c.Command == "flow" && c.Input == ""):
		t.Error("no error is reported")
	case claimed < 0 || claimed > useful*scale:
		t.Errorf("claims an error of %.1e, on a scale of %.1e", claimed, scale)
	case gap > claimed:
		t.Errorf("the error %.1e does not cover the gap %.1e", claimed, gap)
	case (hasError || c.Command == "solve") && off > slack*claimed+c.exactTo()*scale:
		t.Errorf("claims an error of %.1e, but is off by %.1e", claimed, off)
	}
}
