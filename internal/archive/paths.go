package archive

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/backend"
	"github.com/lehr-solver/lehr/internal/result"
)

// PathArrays returns unknowns and statistics over time, which may be nil, with a row for each. The unknowns come first.
func PathArrays(p *backend.Paths) []data.Array {
	if p == nil {
		return nil
	}
	unknowns, stats := slices.Sorted(maps.Keys(p.Unknowns)), slices.Sorted(maps.Keys(p.Stats))
	var values, errors []float64
	for k, name := range slices.Concat(unknowns, stats) {
		path := p.Stats[name]
		if k < len(unknowns) {
			path = p.Unknowns[name]
		}
		values, errors = append(values, path...), append(errors, p.Errors[name]...)
	}
	shape := []int{len(unknowns) + len(stats), len(p.Times)}
	return []data.Array{
		{Name: "path_times", Values: p.Times}, {Name: "path_names", Values: slices.Concat(unknowns, stats)},
		{Name: "path_unknowns", Values: float64(len(unknowns))},
		{Name: "path_values", Values: values, Shape: shape}, {Name: "path_errors", Values: errors, Shape: shape},
	}
}

// ReadPaths reads what PathArrays wrote.
func ReadPaths(f *result.File) (*backend.Paths, error) {
	if !f.Has("path_times") {
		return nil, nil
	}
	times, err := f.Floats("path_times", -1)
	if err != nil {
		return nil, err
	}
	if len(times) < 2 || !ascends(times) {
		return nil, f.Damaged("the times of its paths do not ascend")
	}
	names, err := f.Strings("path_names")
	if err != nil {
		return nil, err
	}
	unknowns, errCount := f.Float("path_unknowns")
	values, errValues := f.Floats("path_values", len(names)*len(times))
	errors, errErrors := f.Floats("path_errors", len(names)*len(times))
	if err := cmp.Or(errCount, errValues, errErrors); err != nil {
		return nil, err
	}
	p := backend.NewPaths(times)
	for k, name := range names {
		series := p.Stats
		if float64(k) < unknowns {
			series = p.Unknowns
		}
		series[name], p.Errors[name] = values[k*len(times):][:len(times)], errors[k*len(times):][:len(times)]
	}
	return p, nil
}
