// Package archive turns problems, solutions and maps into the arrays of a result file, and back. Package result has the
// envelope around them. What it writes must stay readable in every later release.
package archive

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/result"
	"github.com/lehr-solver/lehr/model"
)

// Problem returns the arrays that hold a problem, for ReadProblem.
func Problem(p backend.Problem) ([]data.Array, error) {
	switch p := p.(type) {
	case *backend.MDP:
		return p.Arrays(), nil
	case *backend.Model:
		set, err := result.JSON("set", p.Set)
		return append([]data.Array{{Name: "model", Values: p.Source.Text()}, set}, tableArrays(p.Source)...), err
	}
	return nil, fmt.Errorf("a problem of the type %T cannot be saved", p)
}

// ReadProblem reads what Problem wrote.
func ReadProblem(f *result.File) (backend.Problem, error) {
	if !f.Has("model") {
		m, err := data.DecodeMDP(f.Archive)
		if err != nil {
			return nil, err
		}
		return backend.NewMDP(m)
	}
	var set map[string]string
	if err := f.Decode("set", &set); err != nil {
		return nil, err
	}
	text, err := f.Text("model")
	if err != nil {
		return nil, err
	}
	m, err := model.Parse(f.Name()+" (model)", []byte(text))
	if err != nil {
		return nil, err
	}
	if err := readTables(f, m); err != nil {
		return nil, err
	}
	return backend.Compile(m, set)
}

// A form is a way in which a file holds a solution's value and policy.
type form struct {
	name          string
	arrays, table func() ([]data.Array, error)
}

func formOf(s backend.Solution, probes []backend.Probe) (form, error) {
	switch s := s.(type) {
	case *backend.MDPSolution:
		return form{"mdp", of(s, mdpArrays), of(s, mdpTable)}, nil
	case *backend.GridSolution:
		if s.Policy.Table() != nil {
			return form{"table", of(s, tabulatedArrays), of(s, gridTable)}, nil
		}
		return form{"grid", of(s, gridArrays), of(s, gridTable)}, nil
	case *backend.NetworkSolution:
		table := func() ([]data.Array, error) { return ProbeTable(s.Model, probes) } // there is no grid to list
		return form{"network", of(s, networkArrays), table}, nil
	}
	return form{}, errors.New("this solution holds nothing that can be saved")
}

func of[S any](s S, encode func(S) ([]data.Array, error)) func() ([]data.Array, error) {
	return func() ([]data.Array, error) { return encode(s) }
}

// readers holds the reader of each form.
var readers = map[string]func(*result.File, backend.Problem, Summary) (backend.Solution, error){
	"mdp": readMDP, "grid": readGrid, "table": readTabulated, "network": readNetwork,
}

// Solution returns all that ReadSolution needs, with the problem. The summary is saved as JSON under "solution".
func Solution(s backend.Solution, summary any) ([]data.Array, error) {
	f, err := formOf(s, nil)
	if err != nil {
		return nil, err
	}
	text, err := result.JSON("solution", summary)
	if err != nil {
		return nil, err
	}
	arrays, err := f.arrays()
	return append(arrays, text, data.Array{Name: "form", Values: f.name}), err
}

// SolutionTable returns a solution as a table: at every state or node, or else at the probes.
func SolutionTable(s backend.Solution, probes []backend.Probe) ([]data.Array, error) {
	f, err := formOf(s, probes)
	if err != nil {
		return nil, err
	}
	return f.table()
}

// A Summary is the part of a solution's summary that its arrays do not repeat.
type Summary struct {
	Tau     float64   `json:"tau"`
	Entropy string    `json:"entropy"`
	Time    float64   `json:"time"`
	Steps   int       `json:"steps"`
	Gap     *float64  `json:"gap"`
	Error   *float64  `json:"error"`
	Network *struct{} `json:"network"`
	backend.Tolerance
}

// HasSolution reports whether a file holds a value and a policy.
func HasSolution(f *result.File) bool { return f.Has("form") }

// ReadSolution reads what Solution wrote, and decodes the summary into its second argument.
func ReadSolution(f *result.File, summary any) (backend.Solution, error) {
	if !HasSolution(f) && f.Kind == "flow" {
		return nil, f.Fault("policy gradient on a grid leaves no policy between the nodes; " +
			"save a flow with Start.Method mirror")
	}
	if !HasSolution(f) {
		return nil, f.Fault("a result of kind %q holds no policy; save one from solve, flow or learn", f.Kind)
	}
	name, err := f.Text("form")
	if err != nil {
		return nil, err
	}
	var own Summary
	if err := cmp.Or(f.Decode("solution", summary), f.Decode("solution", &own)); err != nil {
		return nil, err
	}
	read := readers[name]
	if read == nil {
		return nil, f.Fault("a newer lehr wrote this result, in the form %q; upgrade this one", name)
	}
	p, err := ReadProblem(f)
	if err != nil {
		return nil, err
	}
	if d, ok := p.(*backend.Model); ok {
		paths, err := ReadPaths(f)
		if err != nil {
			return nil, err
		}
		if p, err = d.Following(paths); err != nil {
			return nil, err
		}
	}
	return read(f, p, own)
}
