// Package examples is the gallery: published models, each with its source and a known answer in its opening lines.
package examples

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed *.toml *.csv
var files embed.FS

// An Example is one file of the gallery: a model, or a finite MDP if File ends in .csv.
type Example struct {
	Name  string // File without its extension
	File  string
	Title string
	Text  string
}

// All returns the gallery, in the order of its names.
func All() []Example {
	entries, _ := fs.ReadDir(files, ".") // reading what is embedded cannot fail
	gallery := make([]Example, len(entries))
	for i, entry := range entries {
		file := entry.Name()
		text, _ := fs.ReadFile(files, file)
		first, _, _ := strings.Cut(string(text), "\n")
		title := strings.Trim(strings.TrimPrefix(first, "title = "), "\"\r")
		gallery[i] = Example{Name: strings.TrimSuffix(file, path.Ext(file)), File: file, Title: title, Text: string(text)}
	}
	return gallery
}
