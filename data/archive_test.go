package data

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lehr-solver/lehr/internal/fault"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func wantFault(t *testing.T, err error, part string) {
	t.Helper()
	if !fault.Is(err) || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want a fault with %q", err, part)
	}
}

func encoded(arrays ...Array) []byte {
	var b bytes.Buffer
	if err := EncodeArchive(&b, arrays); err != nil {
		panic(err)
	}
	return b.Bytes()
}

func opened(b []byte) (*Archive, error) {
	return NewArchive("a.npz", bytes.NewReader(b), int64(len(b)))
}

// NumPy wrote testdata/dtypes.npz: arange(24).reshape(2, 3, 4) in every dtype, byte order and layout, and three more arrays.
func TestReadsWhatNumPyWrites(t *testing.T) {
	a := must(OpenArchive("testdata/dtypes.npz"))
	defer a.Close()
	for _, key := range a.Keys() {
		if !strings.HasPrefix(key, "count") {
			continue
		}
		values, shape, err := Read[int32](a, key)
		if err != nil || !slices.Equal(shape, []int{2, 3, 4}) || !slices.IsSorted(values) || values[23] != 23 {
			t.Errorf("%s: %v %v %v", key, values, shape, err)
		}
	}
	if got := must(a.Strings("words")); !slices.Equal(got, []string{"σ", "", "two words"}) {
		t.Errorf("words: %q", got)
	}
	if got := must(a.Floats("halves", 3)); !slices.Equal(got, []float64{-1.5, 0x1p-24, math.Inf(-1)}) {
		t.Errorf("halves: %v", got)
	}
	_, _, err := Read[int](a, "halves")
	wantFault(t, err, "-1.5")
	_, err = a.Floats("objects", -1)
	wantFault(t, err, "Python objects")
}

func TestArchiveRoundTrip(t *testing.T) {
	long := make([]float64, 100_000)
	for i := range long {
		long[i] = math.Sqrt(float64(i))
	}
	a := must(opened(encoded(Array{"long", [][]float64{long[:10], long[10:]}, []int{1000, 100}},
		Array{Name: "σ", Values: "a\nτ"}, Array{Name: "n", Values: 3}, Array{Name: "none", Values: []bool{}})))
	if !slices.Equal(must(a.Floats("long", -1)), long) || must(a.Text("σ")) != "a\nτ" || must(a.Float("n")) != 3 {
		t.Error("the arrays changed")
	}
	if len(must(a.Shape("n"))) != 0 || len(must(a.Floats("none", 0))) != 0 {
		t.Error("the shapes changed")
	}
}

func TestDamageIsRefused(t *testing.T) {
	good := encoded(Array{Name: "x", Values: make([]float64, 100)})
	_, err := opened(good[:len(good)-30])
	wantFault(t, err, "cut short")

	flipped := slices.Clone(good)
	flipped[500] ^= 1
	_, err = must(opened(flipped)).Floats("x", -1)
	wantFault(t, err, "damaged")

	lying := bytes.Replace(good, []byte("(100,), }          "), []byte("(1000000000000,), }"), 1)
	_, err = must(opened(lying)).Floats("x", -1)
	wantFault(t, err, "promises 1000000000000")
}

func TestFailedWriteDamagesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "result.csv")
	if err := WriteTable(path, []Array{{Name: "x", Values: []int{1}}}); err != nil {
		t.Fatal(err)
	}
	err := WriteFile(path, func(w io.Writer) error {
		must(w.Write(make([]byte, 2*chunkBytes)))
		return syscall.ENOSPC
	})
	if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
	if text, files := must(os.ReadFile(path)), must(os.ReadDir(filepath.Dir(path))); string(text) != "x\n1\n" || len(files) != 1 {
		t.Errorf("left %q and %v", text, files)
	}
}
