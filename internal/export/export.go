// Package export writes a policy as one file of C99 that needs only math.h. A model's file holds the value on its grid,
// the interpolant of package mesh, and the closed forms of package gibbs. A network stands in for the first two. An MDP's is a table.
package export

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"io"
	"maps"
	"regexp"
	"strings"
	"text/template"

	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/fault"
	"github.com/lehr-solver/lehr/internal/par"
)

// MaxNumbers limits the tables of a file. It is about 200 MB of text, for which a C compiler needs some gigabytes.
const MaxNumbers = 10_000_000

// A File is a policy that is ready to be written.
type File struct {
	Prefix, Macro string // of every name in the file, and the same in capitals
	Accuracy      string // what the solution says of itself

	// Differences is nil unless some actions are interpolated.
	Differences []Difference

	write func(*printer)
}

// A Difference is the measured distance of one interpolated action from the policy's own.
type Difference struct {
	Name          string
	Largest, Mean float64
}

var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,39}$`)

// New prepares the file of a solution. The names in it begin with prefix, or else with "lehr".
func New(ctx context.Context, pool *par.Pool, s backend.Solution, prefix, accuracy string) (*File, error) {
	prefix = cmp.Or(prefix, "lehr")
	if !identifier.MatchString(prefix) {
		return nil, fault.New("ExportOptions.Name %q cannot begin a name in C: use up to 40 ASCII letters, digits and _, "+
			"with a letter first", prefix)
	}
	f := &File{Prefix: prefix, Macro: strings.ToUpper(prefix), Accuracy: accuracy}
	if m, ok := s.(*backend.MDPSolution); ok {
		return f, f.ofMDP(ctx, pool, m)
	}
	if m, ok := s.(*backend.NetworkSolution); ok {
		return f, f.ofNetwork(m)
	}
	m, _ := backend.OfModel(s)
	return f, f.ofGrid(ctx, pool, m)
}

// Write writes the file.
func (f *File) Write(w io.Writer) error {
	buffer := bufio.NewWriter(w)
	p := &printer{w: buffer, file: f, defined: map[string]bool{}, calls: maps.Clone(operations), nets: map[*float64]string{}}
	f.write(p)
	return cmp.Or(p.err, buffer.Flush())
}

func checkSize(numbers int, remedy string) error {
	if numbers > MaxNumbers {
		return fault.New("the tables of this policy hold %d numbers, and a C file may have at most %d%s", numbers, MaxNumbers, remedy)
	}
	return nil
}

//go:embed *.tmpl
var sources embed.FS

// fill writes one template of a source. There lehr_ and LEHR_ stand for the prefix, so that the source reads as C. They are
// replaced before any of the user's text comes in.
func (f *File) fill(p *printer, source, name string, data any) {
	text, err := sources.ReadFile(source)
	if p.err = cmp.Or(p.err, err); p.err != nil {
		return
	}
	t, err := template.New("").Funcs(template.FuncMap{"number": number, "remark": remark}).
		Parse(strings.NewReplacer("lehr_", f.Prefix+"_", "LEHR_", f.Macro+"_").Replace(string(text)))
	if p.err = err; err == nil {
		p.err = t.ExecuteTemplate(p.w, name, data)
	}
}
