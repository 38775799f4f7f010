package lehr

import (
	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/archive"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/result"
)

// resultKinds holds the reader of each kind of result file.
var resultKinds = map[string]func(*result.File) (any, error){
	"solution": func(f *result.File) (any, error) { return loadSolution(f) },
	"flow":     loadFlow,
	"sweep":    loadSweep,
	"study":    loadStudy,
	"compare":  loadComparison,
}

// Save writes the solution: to a .npz file, which Load and numpy.load read and which holds the problem too, or as a table
// to a .csv file. A failure leaves an earlier file as it was.
func (s *Solution) Save(path string) error {
	return result.Save(path, "solution", s, s.arrays, s.table)
}

// arrays returns all that loadSolution needs. A result of any kind that has a policy includes them.
func (s *Solution) arrays() ([]data.Array, error) {
	arrays, err := archive.Solution(s.inner, s)
	return append(arrays, archive.PathArrays((*backend.Paths)(s.Paths))...), err
}

func (s *Solution) table() ([]data.Array, error) {
	return archive.SolutionTable(s.inner, each(s.Probes, func(p Probe) backend.Probe { return backend.Probe(p) }))
}

// Load reads the value and the policy from a .npz file that any job saved. It needs no other file,
// and the solution then evaluates exactly as it did before it was saved.
func Load(path string) (*Solution, error) {
	f, err := result.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return loadSolution(f)
}

// LoadResult reads a .npz file as the job that saved it returned it, such as a *Solution.
func LoadResult(path string) (any, error) {
	f, err := result.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	load := resultKinds[f.Kind]
	if load == nil {
		return nil, f.Fault("a result of kind %q cannot be read here", f.Kind)
	}
	return load(f)
}

func loadSolution(f *result.File) (*Solution, error) {
	s := new(Solution)
	inner, err := archive.ReadSolution(f, s)
	if err != nil {
		return nil, err
	}
	paths, err := archive.ReadPaths(f)
	s.inner, s.Paths = inner, (*Paths)(paths)
	s.restore(&Problem{inner.Problem()})
	return s, err
}

// restore completes a solution that came from JSON.
func (s *Solution) restore(p *Problem) {
	s.problem = p
	for _, probe := range s.Probes {
		archive.RestoreVectors(probe.At)
		archive.RestoreVectors(probe.Action)
		archive.RestoreVectors(probe.ActionError)
	}
}

// arrays returns the problem itself, for loadSummary.
func (p *Problem) arrays() ([]data.Array, error) { return archive.Problem(p.inner) }

// loadSummary reads a result's summary, and returns its problem.
func loadSummary(file *result.File, into any) (*Problem, error) {
	if err := file.Decode("summary", into); err != nil {
		return nil, err
	}
	return problemOf(archive.ReadProblem(file))
}
