package model

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lehr-solver/lehr/internal/fault"
)

// Limits on a model file.
const (
	MaxBytes = 1 << 20
	MaxKeys  = 10_000
	maxName  = 200
)

// Read reads a model file.
func Read(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	text, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, unreadable(path, err)
	}
	return Parse(path, text)
}

func unreadable(path string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fault.At(fault.Position{File: path}, "%v", err)
}

// Parse reads the text of a model file. Errors carry the name.
func Parse(name string, text []byte) (_ *Model, err error) {
	defer fault.Catch(&err)
	whole := fault.Position{File: name}
	if len(text) > MaxBytes {
		return nil, fault.At(whole, "a model file may have at most %d bytes", MaxBytes)
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fault.At(whole, "%v", err)
	}
	s := &source{file: name, text: string(text), items: map[string]*item{}}
	m := &Model{source: s}
	decoder{s, m}.table(s.tree(), m.fields())
	minimize, maximize := s.items["minimize"], s.items["maximize"]
	switch {
	case minimize == nil && maximize == nil:
		return nil, fault.At(s.whole(), "the model needs a [minimize] or a [maximize] table")
	case minimize != nil && maximize != nil:
		s.fail(max(minimize.keyAt, maximize.keyAt), "a model has [minimize] or [maximize], not both")
	}
	if it := s.items["opponent"]; it != nil && len(m.Opponent.Actions) == 0 && m.Opponent.Stop == "" {
		s.fail(it.keyAt, "[opponent] needs actions, stop or both")
	}
	if it := s.items["transition"]; it != nil && (m.Transition.Until == "" || len(m.Transition.Paths) == 0) {
		s.fail(it.keyAt, "[transition] needs until, and paths for the parameters that move")
	}
	m.Maximize, m.Population.Renewed = maximize != nil, s.items["population"] != nil
	return m, nil
}

// A decoder copies items into a Model, checking their layout.
type decoder struct {
	*source
	model *Model
}

func (d decoder) expect(ok bool, it *item, what string) {
	if !ok {
		d.fail(it.valueAt, "%s must be %s", it.label, what)
	}
}

func (d decoder) table(it *item, fields []field) {
	d.expect(it.isTable(), it, "a table")
	for _, child := range it.children {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == child.name })
		if i < 0 {
			d.unknown(it, child, keysOf(fields))
		}
		d.value(child, fields[i].target)
	}
}

func (d decoder) unknown(parent, it *item, known []string) {
	where, hint := "", fault.Choices(it.name, known)
	if parent.label != "" {
		where = " in " + parent.label
	}
	for _, f := range slices.Backward(d.model.fields()) {
		if inner, ok := f.target.([]field); ok && f.key != "opponent" && slices.Contains(keysOf(inner), it.name) {
			hint = "; it belongs under [" + strings.Replace(f.key, "minimize", "minimize] or [maximize", 1) + "]"
		}
	}
	d.fail(it.keyAt, "unknown key %q%s%s", it.name, where, hint)
}

func (d decoder) value(it *item, target any) {
	switch target := target.(type) {
	case []field:
		d.table(it, target)
	case *string:
		d.expect(it.kind == unstable.String, it, "text in quotes")
		*target = it.text
	case *Expr:
		*target = d.expr(it)
	case *nested:
		*target = nested(d.vector(it))
	case *[]string:
		*target = d.names(it)
	case *Pair:
		*target = d.pair(it)
	case *[]Expr:
		*target = d.list(it)
	case *[][]Expr:
		*target = d.rows(it)
	case *map[string]Expr:
		d.expect(it.isTable(), it, "a table")
		*target = map[string]Expr{}
		for _, child := range it.children {
			(*target)[child.name] = d.vector(child)
		}
	case *Start:
		*target = d.start(it)
	case *[]Boundary:
		*target = d.boundaries(it)
	case *bool:
		d.expect(it.kind == unstable.Bool, it, "true or false, with no quotes")
		*target = it.text == "true"
	case *Dates:
		*target = d.dates(it)
	case list:
		d.expect(it.isTable(), it, "a table")
		for _, child := range it.children {
			d.expect(child.isTable(), child, "a table, such as "+target.example)
			e := target.add()
			*e.name() = child.name
			d.table(child, e.fields())
		}
	}
}

func each[T any](it *item, decode func(*item) T) []T {
	var all []T
	for _, child := range it.children {
		all = append(all, decode(child))
	}
	return all
}

// names returns an array of texts, or a single one.
func (d decoder) names(it *item) []string {
	name := func(element *item) string {
		d.expect(element.kind == unstable.String, element, `names in quotes, such as ["spot", "time"]`)
		return element.text
	}
	if it.isArray() {
		return each(it, name)
	}
	return []string{name(it)}
}

func (d decoder) dates(it *item) (dates Dates) {
	switch {
	case it.isTable():
		d.table(it, []field{{"every", &dates.Every}})
		d.expect(dates.Every != "", it, "an array of times, or { every = interval }")
	case it.isArray() || it.kind == unstable.String:
		dates.List = d.list(it)
	default:
		dates.List = []Expr{d.expr(it)}
	}
	return dates
}

// expr returns a number or a quoted expression, and leaves that spelling in the item.
func (d decoder) expr(it *item) Expr {
	switch it.kind {
	case unstable.Integer:
		n, err := strconv.ParseInt(it.text, 0, 64)
		d.expect(err == nil, it, "a number")
		it.text = strconv.FormatInt(n, 10)
	case unstable.Float:
		x, err := strconv.ParseFloat(strings.ReplaceAll(it.text, "_", ""), 64)
		d.expect(err == nil && !strings.HasSuffix(it.text, "nan"), it, "a number, not "+it.text)
		it.text = string(Number(x))
	default:
		d.expect(it.kind == unstable.String && it.text != "", it, "a number, or an expression in quotes")
	}
	return Expr(it.text)
}

// vector returns an expression, or an array of them as one, and leaves that spelling in the item.
func (d decoder) vector(it *item) Expr {
	if !it.isArray() {
		return d.expr(it)
	}
	it.text = "[" + strings.Join(each(it, func(element *item) string { return string(d.vector(element)) }), ", ") + "]"
	return Expr(it.text)
}

// rows returns the rows of an array. A quoted expression in its place names a matrix.
func (d decoder) rows(it *item) [][]Expr {
	if it.kind == unstable.String {
		d.items[it.path+".0.0"] = it
		return [][]Expr{{d.expr(it)}}
	}
	d.expect(it.isArray(), it, "an array of rows, such as [[0, 1], [2, 0]]")
	return each(it, d.list)
}

func (d decoder) pair(it *item) Pair {
	what := cmp.Or(map[string]string{
		"normal": "[mean, standard deviation]", "lognormal": "[mean, standard deviation] of the logarithm",
		"gamma": "[shape, scale]", "ar1": "[persistence, standard deviation of the shock]",
	}[it.name], "[low, high]")
	d.expect(it.isArray() && len(it.children) == 2, it, what)
	return Pair(each(it, d.expr))
}

// list returns the elements of an array. A quoted expression in its place names a vector.
func (d decoder) list(it *item) []Expr {
	if it.kind == unstable.String {
		d.items[it.path+".0"] = it
		return []Expr{d.expr(it)}
	}
	d.expect(it.isArray() && len(it.children) > 0, it, "an array of one or more numbers")
	return each(it, d.expr)
}

func (d decoder) start(it *item) (s Start) {
	switch {
	case it.isArray():
		s.Range = d.pair(it)
	case it.isTable():
		d.table(it, []field{{"normal", &s.Normal}})
		d.expect(s != Start{}, it, "a number, [low, high] or { normal = [mean, standard deviation] }")
	default:
		s.At = d.expr(it)
	}
	return s
}

func (d decoder) boundaries(it *item) []Boundary {
	if !it.isArray() {
		return []Boundary{d.boundary(it)}
	}
	d.expect(len(it.children) == 2, it, "one kind, or an array of two: for the lower and the upper end")
	return each(it, d.boundary)
}

func (d decoder) boundary(it *item) Boundary {
	if it.kind == unstable.String {
		return Boundary{Kind: BoundaryKind(it.text)}
	}
	d.expect(it.isTable() && len(it.children) == 1, it, `a kind such as "reflect", { exit = ... } or { slope = ... }`)
	var exit, slope Expr
	d.table(it, []field{{"exit", &exit}, {"slope", &slope}})
	if exit != "" {
		return Boundary{Exit, exit}
	}
	return Boundary{Reflect, slope}
}
