package data

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"
)

// records reads CSV and counts its lines. Runs of lines with no quote are split directly, which is several times faster
// than encoding/csv; that reads the rest, from the same buffer.
type records struct {
	text   *bufio.Reader
	quoted *csv.Reader
	comma  byte
	plain  string // whole lines that have left the buffer
	row    []string

	line         int // where the last record started
	ours, theirs int // the lines that quoted has not seen, and those that it has
}

func newRecords(text *bufio.Reader, comma byte, above int) *records {
	return &records{text: text, quoted: newReader(text, rune(comma)), comma: comma, ours: above}
}

func newReader(r io.Reader, comma rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = comma, -1, true
	reader.TrimLeadingSpace = comma != '\t' // lets a quoted cell follow a space
	return reader
}

// read returns the next record, whose cells may have white space around them. The slice is reused.
func (r *records) read() ([]string, error) {
	if r.plain == "" {
		held, _ := r.text.Peek(r.text.Buffered())
		held, _, _ = bytes.Cut(held, []byte(`"`))
		r.plain = string(held[:bytes.LastIndexByte(held, '\n')+1])
		_, _ = r.text.Discard(len(r.plain)) // these bytes are in the buffer
	}
	if r.plain == "" {
		return r.readQuoted()
	}
	end := strings.IndexByte(r.plain, '\n')
	line, row, start := r.plain[:end], r.row[:0], 0
	for i := range len(line) {
		if line[i] == r.comma {
			row, start = append(row, line[start:i]), i+1
		}
	}
	r.ours++
	row = append(row, line[start:])
	r.row, r.plain, r.line = row, r.plain[end+1:], r.ours+r.theirs
	return r.row, nil
}

func (r *records) readQuoted() ([]string, error) {
	row, err := r.quoted.Read()
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		r.line = r.ours + parse.StartLine
	} else if err == nil {
		first, _ := r.quoted.FieldPos(0)
		last, _ := r.quoted.FieldPos(len(row) - 1)
		r.line, r.theirs = r.ours+first, last+strings.Count(row[len(row)-1], "\n")
	}
	return row, err
}

// macLines reads text whose lines end with a carriage return alone, as in Excel's "CSV (Macintosh)".
type macLines struct{ io.Reader }

func (m macLines) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
