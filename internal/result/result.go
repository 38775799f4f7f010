// Package result is the envelope that every result file shares: a NumPy archive with the format's version,
// the kind of job that wrote it, and that job's summary as JSON.
package result

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/lehr-solver/lehr/data"
	"github.com/lehr-solver/lehr/internal/fault"
)

// Version rises when an older program would misread a newer file. New arrays and kinds do not raise it.
// Version 2 may hold unbounded actions, and the errors at points, which version 1 would pass off as those of the probes.
// Version 3 may hold a long-run average, a horizon of an MDP, Shannon's entropy or a network's formulas, which version 2
// would overlook.
const Version = 3

// Save writes the arrays, in their envelope, to a .npz file, or else the table to a .csv file. Only the one needed is made.
func Save(path, kind string, summary any, arrays, table func() ([]data.Array, error)) error {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".csv":
		columns, err := table()
		if err != nil {
			return err
		}
		return data.WriteTable(path, columns)
	case ".npz":
		text, err := JSON("summary", summary)
		if err != nil {
			return err
		}
		own, err := arrays()
		if err != nil {
			return err
		}
		envelope := []data.Array{{Name: "version", Values: Version}, {Name: "kind", Values: kind}, text}
		return data.WriteArchive(path, append(envelope, own...))
	}
	return fault.New("%s: a result is saved as .npz, or as a table in .csv", path)
}

// JSON returns an array of one string, which holds value.
func JSON(key string, value any) (data.Array, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return data.Array{}, fmt.Errorf("cannot save the %s: %w", key, err)
	}
	return data.Array{Name: key, Values: string(text)}, nil
}

// A File is an open result file of a version that this program reads.
type File struct {
	*data.Archive
	Kind string
}

// Open opens a result file. The caller must close it.
func Open(path string) (*File, error) {
	if extension := strings.ToLower(filepath.Ext(path)); extension == ".csv" || extension == ".toml" {
		return nil, fault.At(fault.Position{File: path}, "this is not a result file; save one as NAME.npz with Solution.Save")
	}
	archive, err := data.OpenArchive(path)
	if err != nil {
		return nil, err
	}
	f := &File{Archive: archive}
	if err := f.readEnvelope(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) readEnvelope() error {
	if !f.Has("version") {
		return f.Fault("this is not a result file; save one as NAME.npz with Solution.Save")
	}
	version, err := f.Float("version")
	if err != nil {
		return err
	}
	if !(version <= Version) {
		return f.Fault("a newer lehr wrote this result, in format %v; this one reads up to format %d, so upgrade it",
			version, Version)
	}
	f.Kind, err = f.Text("kind")
	return err
}

// Decode reads what JSON saved under key, such as "summary".
func (f *File) Decode(key string, into any) error {
	text, err := f.Text(key)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return f.Damaged("%s: %v", key, err)
	}
	return nil
}

// Fault returns a fault in the file.
func (f *File) Fault(format string, args ...any) error {
	return fault.At(fault.Position{File: f.Name()}, format, args...)
}

// Damaged returns the fault of a file whose parts do not fit together.
func (f *File) Damaged(format string, args ...any) error {
	return f.Fault("the result is damaged: "+format, args...)
}
