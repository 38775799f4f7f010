package data

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// An Array is a named array on its way into a file.
type Array struct {
	Name string

	// Values is in C order: a slice of float64, float32, int, int64, int32, uint8, bool or string; a [][]float64,
	// whose parts follow one another; or one float64, int, bool or string.
	Values any

	// Shape may be nil for a vector or a scalar. An empty shape makes a scalar of a slice with one element.
	Shape []int
}

// WriteArchive writes a .npz file that numpy.load opens without pickle, in the manner of WriteFile.
func WriteArchive(path string, arrays []Array) error {
	return WriteFile(path, func(w io.Writer) error { return EncodeArchive(w, arrays) })
}

// EncodeArchive writes the bytes of a .npz file. The same arrays always give the same bytes.
func EncodeArchive(w io.Writer, arrays []Array) error {
	z, seen := zip.NewWriter(w), map[string]bool{}
	for _, array := range arrays {
		if seen[array.Name] {
			return fmt.Errorf("two arrays are named %q", array.Name)
		}
		seen[array.Name] = true
		entry, err := z.CreateHeader(&zip.FileHeader{Name: array.Name + ".npy", Method: zip.Store})
		if err != nil {
			return err
		}
		if err := array.Encode(entry); err != nil {
			return err
		}
	}
	return z.Close()
}

// Encode writes the bytes of a .npy file.
func (a Array) Encode(w io.Writer) error {
	values, shape := a.Values, []int{}
	switch x := values.(type) {
	case float64:
		values = []float64{x}
	case int:
		values = []int{x}
	case bool:
		values = []bool{x}
	case string:
		values = []string{x}
	default:
		shape = nil
	}
	descr, count, parts := layOut(values)
	if a.Shape != nil {
		shape = a.Shape
	} else if shape == nil {
		shape = []int{count}
	}
	if descr == "" || size(shape) != count {
		return fmt.Errorf("array %q: a %T of %d elements cannot be saved with shape %v", a.Name, a.Values, count, shape)
	}
	for _, part := range slices.Insert(parts, 0, npyHeader(descr, shape)) {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func size(shape []int) int {
	n := 1
	for _, length := range shape {
		n *= length
	}
	return n
}

func layOut(values any) (descr string, count int, parts [][]byte) {
	switch x := values.(type) {
	case []float64:
		return plain(x)
	case [][]float64:
		return plain(x...)
	case []float32:
		return plain(x)
	case []int:
		return plain(x)
	case []int64:
		return plain(x)
	case []int32:
		return plain(x)
	case []uint8:
		return plain(x)
	case []bool:
		return plain(x)
	case []string:
		width := 1
		for _, s := range x {
			width = max(width, utf8.RuneCountInString(s))
		}
		runes := make([]rune, width*len(x))
		for i, s := range x {
			copy(runes[i*width:], []rune(s))
		}
		return fmt.Sprint("U", width), len(x), [][]byte{cast[byte](runes)}
	}
	return "", 0, nil
}

func plain[T Number | bool](pieces ...[]T) (descr string, count int, parts [][]byte) {
	for _, piece := range pieces {
		count, parts = count+len(piece), append(parts, cast[byte](piece))
	}
	return dtype[T](), count, parts
}

// npyHeader returns a header of version 1.0, padded so that the elements start at a multiple of 64 bytes.
func npyHeader(descr string, shape []int) []byte {
	order, lengths := ">", []byte{}
	if littleEndian {
		order = "<"
	}
	for _, n := range shape {
		lengths = fmt.Appendf(lengths, "%d,", n)
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, descr, lengths)
	text += strings.Repeat(" ", 63-(len(text)+10)%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(text))), text...)
}
