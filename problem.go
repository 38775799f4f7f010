package lehr

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/archive"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/budget"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/model"
)

// A Problem is a control problem that is ready to solve: a diffusion, a static problem or a finite MDP.
// It is safe for concurrent use.
type Problem struct {
	inner backend.Problem
}

func problemOf(inner backend.Problem, err error) (*Problem, error) {
	if err != nil {
		return nil, err
	}
	return &Problem{inner}, nil
}

// Compile checks a model and prepares it. Each entry of set overrides a parameter with an expression; it may be nil.
func Compile(m *model.Model, set map[string]string) (*Problem, error) {
	return problemOf(backend.Compile(m, set))
}

// FromMDP checks an MDP and prepares it. It normalizes m in place and keeps it, so m must not change afterward.
func FromMDP(m *data.MDP) (*Problem, error) {
	if err := m.Normalize(); err != nil {
		return nil, err
	}
	return problemOf(backend.NewMDP(m))
}

// Input says how to read a problem's file.
type Input struct {
	Set    map[string]string // overrides a model's parameters
	Factor *float64          // an MDP's discount factor

	// Average asks for an MDP's long-run average in place of a discounted sum. Horizon ends an MDP after that many steps,
	// and Factor then defaults to 1. For FromMDP, they are fields of data.MDP.
	Average bool
	Horizon int

	Memory int64 // in bytes, as in Options
}

// Open reads a problem: a finite MDP from a file that data.IsMDP recognizes, such as a .csv or .npz file, and a model from
// any other. With a Factor, Average or Horizon, only a .toml file is taken for a model.
func Open(path string, in Input) (*Problem, error) {
	forMDP := in.Factor != nil || in.Average || in.Horizon != 0
	if data.IsMDP(path) || forMDP && !strings.EqualFold(filepath.Ext(path), ".toml") {
		return openMDP(path, in)
	}
	if in.Factor != nil {
		return nil, fault.New("Input.Factor is for MDPs; a model file sets its own `discount`, as a rate")
	} else if forMDP {
		return nil, fault.New("Input.Average and Input.Horizon are for MDPs; a model file sets its own `average` and `horizon`")
	}
	m, err := model.Read(path)
	if err != nil {
		return nil, err
	}
	return Compile(m, in.Set)
}

func openMDP(path string, in Input) (*Problem, error) {
	if len(in.Set) > 0 {
		return nil, fault.New("Input.Set is for model files; an MDP has no parameters but Input.Factor")
	}
	if f := in.Factor; f != nil && !(*f >= 0 && *f <= 1) {
		return nil, fault.New("Input.Factor must be from 0 to 1, but is %v", *f)
	}
	if in.Average && in.Factor != nil {
		return nil, fault.New("Input.Average takes no Input.Factor: the long-run average is not discounted")
	}
	checkSize := checkTableSize
	if strings.EqualFold(filepath.Ext(path), ".npz") {
		checkSize = archive.CheckMDPSize
	}
	if err := checkSize(path, budget.Memory(in.Memory)); err != nil {
		return nil, err
	}
	m, err := data.ReadMDP(path)
	if err != nil {
		return nil, err
	}
	if in.Factor != nil { // each replaces what a file says that does not fit it
		m.Factor, m.Average = *in.Factor, false
	}
	if in.Average {
		m.Factor, m.Average, m.Horizon = 1, true, in.Horizon
	} else if in.Horizon != 0 {
		m.Average, m.Horizon = false, in.Horizon
	}
	return problemOf(backend.NewMDP(m))
}

// checkTableSize refuses a table of transitions that has too many lines to be read within memory. It leaves other faults
// to the reader.
func checkTableSize(path string, memory int64) error {
	const rowBytes, shortestRow, buffer = 40, 8, 1 << 16 // a row while it is read, and in the file
	packed := strings.EqualFold(filepath.Ext(path), ".gz")
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !packed && info.Size()/shortestRow*rowBytes <= memory {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	text := io.Reader(file)
	if packed {
		text, err = gzip.NewReader(file)
	}
	for chunk, rows := make([]byte, buffer), int64(0); err == nil; {
		var n int
		n, err = text.Read(chunk)
		if rows += int64(bytes.Count(chunk[:n], []byte{'\n'})); rows*rowBytes > memory {
			return fault.OverMemory(fault.At(fault.Position{File: path},
				"this table has over %d rows, and Options.Memory allows %d MB, too little to read more", memory/rowBytes, memory/1e6))
		}
	}
	return nil
}

// IsBadInput reports whether err blames the input or the options, and not the solver.
func IsBadInput(err error) bool { return fault.Is(err) }

// Model returns the model that was compiled, which must not be changed, or nil if the problem is an MDP.
func (p *Problem) Model() *model.Model {
	if d, ok := p.inner.(*backend.Model); ok {
		return d.Source
	}
	return nil
}

// Parameters returns the value of each of a model's parameters, after any overrides. It must not be changed.
func (p *Problem) Parameters() map[string][]float64 {
	if d, ok := p.inner.(*backend.Model); ok {
		return d.Parameters
	}
	return nil
}

// MDP returns the problem's MDP, which must not be changed, or nil if the problem is a model.
func (p *Problem) MDP() *data.MDP {
	if m, ok := p.inner.(*backend.MDP); ok {
		return m.MDP
	}
	return nil
}

// StateNames returns the keys of a probe's At, in the model's order, with "t" last if there is a horizon.
func (p *Problem) StateNames() []string { return p.inner.StateKeys() }

// ActionNames returns the keys of a probe's Action, in the model's order.
func (p *Problem) ActionNames() []string { return p.inner.ActionKeys() }

// Coordinates names the columns of a table of points: the states in the model's order, a vector as x[1], x[2] and so on,
// and last "t" if there is a horizon. An MDP has the one coordinate "state".
func (p *Problem) Coordinates() []string { return p.inner.Coordinates() }

// ParsePoint reads a point as the command spells it: "x=0.1,y=[0,pi/2]", where a value may be an expression of the parameters,
// or "state=LABEL" for an MDP.
func (p *Problem) ParsePoint(text string) (Point, error) { return p.inner.ParsePoint(text) }
