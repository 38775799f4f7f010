package data

import (
	"archive/zip"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
)

// maxInflation is the most that deflate can shrink anything by.
const maxInflation = 1032

// An Archive is an open .npz file. Its errors name the file and the array.
type Archive struct {
	name    string
	size    int64
	entries map[string]*zip.File
	closer  io.Closer
}

// OpenArchive opens a .npz file, compressed or not. It reads no array yet.
func OpenArchive(path string) (*Archive, error) {
	file, size, err := open(path)
	if err != nil {
		return nil, err
	}
	a, err := NewArchive(path, file, size)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	a.closer = file
	return a, nil
}

// NewArchive opens the .npz file that r holds. The name is for errors.
func NewArchive(name string, r io.ReaderAt, size int64) (*Archive, error) {
	z, err := zip.NewReader(r, size)
	if err != nil {
		return nil, refuse(name, "not a NumPy .npz file, or one that is damaged or cut short")
	}
	a := &Archive{name: name, size: size, entries: map[string]*zip.File{}}
	for _, entry := range z.File {
		if key, ok := strings.CutSuffix(entry.Name, ".npy"); ok {
			a.entries[key] = entry
		}
	}
	return a, nil
}

// Close closes the file. Nothing was written, so nothing can be lost.
func (a *Archive) Close() {
	if a.closer != nil {
		_ = a.closer.Close()
	}
}

// Name returns the name of the file.
func (a *Archive) Name() string { return a.name }

// Keys returns the names of the arrays, sorted.
func (a *Archive) Keys() []string { return slices.Sorted(maps.Keys(a.entries)) }

// Has reports whether there is an array of that name.
func (a *Archive) Has(key string) bool { return a.entries[key] != nil }

// with calls use on the named array.
func (a *Archive) with(key string, use func(*npy) error) error {
	entry := a.entries[key]
	if entry == nil {
		return refuse(a.name, "there is no array %q", key)
	}
	if err := a.visit(entry, use); err != nil {
		return refuse(a.name, "cannot read array %q: %v", key, err)
	}
	return nil
}

func (a *Archive) visit(entry *zip.File, use func(*npy) error) error {
	most := min(entry.CompressedSize64, uint64(a.size))
	if entry.Method != zip.Store {
		most *= maxInflation
	}
	if entry.UncompressedSize64 > most {
		return errors.New("it is damaged: it claims more bytes than the file can hold")
	}
	r, err := entry.Open()
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	array, err := readHeader(r, int64(entry.UncompressedSize64))
	if err != nil {
		return err
	}
	return use(array)
}

// Shape returns the shape of an array, from its header alone.
func (a *Archive) Shape(key string) (shape []int, err error) {
	err = a.with(key, func(array *npy) error {
		shape = array.shape
		return nil
	})
	return shape, err
}

// Read returns a numeric array in C order, whatever its dtype, byte order and layout in the file.
// It refuses to round a number into an integer type.
func Read[T Number](a *Archive, key string) (values []T, shape []int, err error) {
	err = a.with(key, func(array *npy) (err error) {
		shape = array.shape
		values, err = numbers[T](array)
		return err
	})
	return values, shape, err
}

// Floats returns an array that must have n elements, or any number if n is negative.
func (a *Archive) Floats(key string, n int) ([]float64, error) {
	values, _, err := Read[float64](a, key)
	if err == nil && n >= 0 && len(values) != n {
		return nil, refuse(a.name, "array %q has %d elements, and should have %d", key, len(values), n)
	}
	return values, err
}

// Float returns an array of one number.
func (a *Archive) Float(key string) (float64, error) {
	values, err := a.Floats(key, 1)
	if err != nil {
		return 0, err
	}
	return values[0], nil
}

// Strings returns an array of text in C order.
func (a *Archive) Strings(key string) (values []string, err error) {
	err = a.with(key, func(array *npy) (err error) {
		values, err = array.texts()
		return err
	})
	return values, err
}

// Text returns an array of one string.
func (a *Archive) Text(key string) (string, error) {
	values, err := a.Strings(key)
	if err != nil {
		return "", err
	}
	if len(values) != 1 {
		return "", refuse(a.name, "array %q has %d strings, and should have one", key, len(values))
	}
	return values[0], nil
}
