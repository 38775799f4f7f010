package model

import "path/filepath"

// MaxTableValues is the most values in one table.
const MaxTableValues = 1_000_000

// A Table is a function of one to four arguments, given by its values on a rectangular grid. Beyond its ends it keeps the end's
// value. It has either At and Values, or Of with a File or its Columns.
type Table struct {
	Name    string
	At      Expr   // the ascending points, as in "[0, 1, 5]"; for several arguments a list of those, as in "[[0, 1], [2, 3, 4]]"
	Values  Expr   // a vector; for several arguments, a row for each point of the first
	Between string // "linear", the default, "step" or "smooth"

	File   string   // a CSV or NumPy file with a row for each point of the grid, in any order
	Of     []string // the file's columns that hold the arguments
	Column string   // the file's column of values; Name if empty

	// Columns holds the columns Of, and last that of the values. If it is nil, compiling reads the File. A result file keeps
	// the Columns, but Text does not.
	Columns [][]float64
}

// A nested is an Expr that a file may give as arrays within arrays.
type nested Expr

func (t *Table) fields() []field {
	return []field{
		{"at", (*nested)(&t.At)}, {"values", (*nested)(&t.Values)}, {"file", &t.File}, {"of", &t.Of}, {"column", &t.Column},
		{"between", &t.Between},
	}
}

func (t *Table) name() *string { return &t.Name }

// Path returns the path of a file that the model names. That is relative to the model's own file, or for a model built in code
// to the working directory.
func (m *Model) Path(file string) string {
	if file = filepath.FromSlash(file); m.source == nil || filepath.IsAbs(file) {
		return file
	}
	// Join would cancel a leading .. against a folder that may be a symbolic link.
	folder, _ := filepath.Split(m.source.file)
	return folder + file
}
