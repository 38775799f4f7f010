package cli

import (
	"cmp"
	"regexp"

	"github.com/lehr-solver/lehr"
)

// flagOf holds the flag for each name by which a message of the library may speak of an option.
var flagOf = map[string]string{
	"CompareOptions.Iterations": "--iterations",
	"CompareOptions.Policy":     "--policy",
	"Descent.Record":            "--record",
	"Descent.Step":              "--step",
	"Descent.Until":             "--until",
	"EvalOptions.ValuesOnly":    "--values-only",
	"ExportOptions.Name":        "--name",
	"FlowOptions.Diagnose":      "--diagnose",
	"FlowOptions.Schedule":      "--schedule",
	"Input.Average":             "--average",
	"Input.Factor":              "--factor",
	"Input.Horizon":             "--horizon",
	"Input.Set":                 "--set",
	"LearnOptions.Critic":       "--critic",
	"LearnOptions.Iterations":   "--iterations",
	"LearnOptions.Policy":       "--policy",
	"LearnOptions.Method":       "--method",
	"Options.At":                "--at",
	"Options.Entropy":           "--entropy",
	"Options.Gap":               "--gap",
	"Options.Stats":             "--stat",
	"Options.Law":               "--law",
	"Options.Derivatives":       "--derivative",
	"Options.Means":             "--mean",
	"Options.Memory":            "--memory",
	"Options.Points":            "--points",
	"Options.Seconds":           "--seconds",
	"Options.Seed":              "--seed",
	"Options.Tau":               "--tau",
	"Options.Threads":           "--threads",
	"Options.Time":              "--time",
	"Options.Tol":               "--tol",
	"SimulateOptions.Bias":      "--bias",
	"SimulateOptions.Paths":     "--paths",
	"SimulateOptions.Sample":    "--sample",
	"Solution.Save":             "-o",
	"Start.Initial":             "--initial",
	"Start.Method":              "--method",
	"StudyOptions.Betas":        "--betas",
	"StudyOptions.Schedules":    "--schedule",
	"SweepOptions.Journal":      "--journal",
	"SweepOptions.Probes":       "--at",
	"SweepOptions.Shard":        "--shard",
	"SweepOptions.Vary":         "--vary",
}

// word matches a quotation, or a word with any dots and slashes inside it. So a label or a path of the user's is matched
// whole, and is not taken for an option whose name it contains.
var word = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\w+(?:[./\\-]\w+)*`)

// inFlags returns a message of the library with flags in place of options.
func inFlags(message string) string {
	return word.ReplaceAllStringFunc(message, func(w string) string { return cmp.Or(flagOf[w], w) })
}

// respell applies inFlags to the messages in a result, before it is printed, saved or drawn.
func respell(result any) {
	switch r := result.(type) {
	case *lehr.Solution:
		if r != nil {
			r.Short = inFlags(r.Short)
		}
	case *lehr.Simulation:
		r.Short = inFlags(r.Short)
	case *lehr.Comparison:
		r.Short = inFlags(r.Short)
	case *lehr.StudyResult:
		r.Short = inFlags(r.Short)
	case *lehr.FlowResult:
		r.Short = inFlags(r.Short)
		respell(r.Final)
	case *lehr.SweepResult:
		r.Short = inFlags(r.Short)
		for i, run := range r.Runs {
			r.Runs[i].Failure = inFlags(run.Failure)
			respell(run.Solution)
		}
	}
}
