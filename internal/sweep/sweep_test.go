package sweep

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/lehr-solver/lehr/internal/fault"
)

var plan = Plan{{"a", []string{"1", "2"}}, {"b", []string{"p", "q", "r", "s", "t"}}}

func TestShardsTileThePlan(t *testing.T) {
	for of := 1; of < 14; of++ {
		next := 0
		for number := 1; number <= of; number++ {
			lo, hi, err := plan.Span(Shard{number, of})
			if err != nil || lo != next || hi-lo < 10/of || hi-lo > 10/of+1 {
				t.Fatalf("shard %d/%d is %d to %d after %d: %v", number, of, lo, hi, next, err)
			}
			next = hi
		}
		if next != 10 {
			t.Errorf("%d shards end at %d", of, next)
		}
	}
}

func TestChainsHoldOnlyNeighbors(t *testing.T) {
	want := [][]int{{0, 1, 2}, {3, 4}, {5}, {7}, {8, 9}}
	if got := plan.Chains(slices.Concat(want...), 3); !reflect.DeepEqual(got, want) {
		t.Errorf("the chains are %v", got)
	}
	if got := plan.At(7); !slices.Equal(got, []string{"2", "r"}) {
		t.Errorf("combination 7 is %v", got)
	}
}

// reopen returns the numbers in a journal, and then adds some.
func reopen(t *testing.T, path string, add ...int) (held []int) {
	t.Helper()
	j, err := OpenJournal(path, "job", func(line []byte) bool {
		var n int
		if json.Unmarshal(line, &n) != nil {
			return false
		}
		held = append(held, n)
		return true
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range add {
		if err := j.Add(n); err != nil {
			t.Fatal(err)
		}
	}
	if err := j.Close(); err != nil {
		t.Fatal(err)
	}
	return held
}

func TestAJournalCanBeCutAnywhere(t *testing.T) {
	const header = magic + "job\n"
	const whole = header + "101\n202\n\x00\x00\n303\n" // a crash can leave zeros
	path := filepath.Join(t.TempDir(), "journal")
	for length := range len(whole) + 1 {
		if err := os.WriteFile(path, []byte(whole[:length]), 0o600); err != nil {
			t.Fatal(err)
		}
		reopen(t, path, 7)
		want := slices.Concat([]int{101, 202}[:min(max(length-len(header), 0)/4, 2)], []int{7})
		if got := reopen(t, path); !slices.Equal(got, want) {
			t.Errorf("cut at %d, it holds %v, want %v", length, got, want)
		}
	}
}

func TestAnotherFileIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	for _, text := range []string{magic + "another job\n1\n", "notes"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := OpenJournal(path, "job", nil)
		if after, _ := os.ReadFile(path); !fault.Is(err) || string(after) != text {
			t.Errorf("%q became %q, with the error %v", text, after, err)
		}
	}
}
