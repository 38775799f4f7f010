package lehr_test

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// layers lists the packages from the bottom up, as docs/architecture.md does. Each may import only from rows before its own.
const layers = `
	fault par vec shortfall budget
	expr descent data model examples sweep report/page
	gibbs law linear mesh nn result chain
	sample statistic
	problem mdp flow chain/chaintest
	axis coeff moves riccati wall
	farfield feature
	geometry stencil
	grid policy sde
	paths learn policy/policytest evolve
	refine
	errorfield semilag population sensitivity
	backend
	anneal compare archive view export
	.
	report
	cli
	cmd/lehr bench/evaluate`

func TestImportsPointDown(t *testing.T) {
	layer := map[string]int{}
	for i, row := range strings.Split(layers, "\n") {
		for name := range strings.FieldsSeq(row) {
			layer[name] = i
		}
	}
	const module = "github.com/lehr-solver/lehr"
	short := func(path string) string {
		return strings.TrimPrefix(filepath.ToSlash(filepath.Clean(path)), "internal/")
	}
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if dir != "." && strings.ContainsAny(entry.Name()[:1], "._") || entry.Name() == "testdata" {
			return filepath.SkipDir
		}
		p, _ := build.ImportDir(dir, 0) // a folder without Go files has no imports
		if _, listed := layer[short(dir)]; !listed && len(p.GoFiles) > 0 {
			t.Errorf("%s is in no layer", dir)
		}
		for _, path := range p.Imports {
			if rest, ours := strings.CutPrefix(path, module); ours && layer[short("."+rest)] >= layer[short(dir)] {
				t.Errorf("%s imports %s, which is not below it", dir, path)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
