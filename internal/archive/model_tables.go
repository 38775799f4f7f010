package archive

import (
	"slices"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/result"
	"github.com/lehr-solver/lehr/model"
)

func tableKey(t model.Table) string { return "tables." + t.Name }

// tableArrays returns what a model's text leaves out: the columns of each table that came from a file.
func tableArrays(m *model.Model) (arrays []data.Array) {
	for _, t := range m.Tables {
		if t.Columns != nil {
			arrays = append(arrays, data.Array{Name: tableKey(t), Values: t.Columns, Shape: []int{len(t.Columns), len(t.Columns[0])}})
		}
	}
	return arrays
}

// readTables puts those columns back. A result never leads to the reading of another file.
func readTables(f *result.File, m *model.Model) error {
	for i, t := range m.Tables {
		if t.File == "" && t.Of == nil {
			continue
		}
		shape, err := f.Shape(tableKey(t))
		if err != nil {
			return err
		}
		if len(shape) != 2 || shape[0] != len(t.Of)+1 || shape[1] == 0 || shape[1] > model.MaxTableValues {
			return f.Damaged("the table %s has the shape %v", t.Name, shape)
		}
		numbers, _, err := data.Read[float64](f.Archive, tableKey(t))
		if err != nil {
			return err
		}
		m.Tables[i].Columns = slices.Collect(slices.Chunk(numbers, shape[1]))
	}
	return nil
}
