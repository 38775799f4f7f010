package data

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"github.com/lehr-solver/lehr/internal/fault"
)

const (
	headerWindow = 1 << 16 // how far into a file its header may lie
	maxLabel     = 1000    // bytes; NumPy pads every label of a result to the longest
)

// A sheet is a CSV file as a spreadsheet saves it, read row by row below its header.
type sheet struct {
	file    string
	records *records
	header  []string // trimmed
	columns []int    // by wanted name; -1 if there is no such column
	row     []string
	last    []parsedCell // by wanted name, since a number often repeats down its column
	err     error        // the first fault; reading stops there

	// By decimal mark, point and then comma: whether it was seen, and the first number in which it could group thousands.
	marked   [2]bool
	doubtful [2]error
}

type parsedCell struct {
	text  string
	value float64
}

// openSheet finds the header: the line, and the separator, that show the most of the wanted names.
func openSheet(file string, r io.Reader, wanted []string) (*sheet, error) {
	text := bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), headerWindow)
	head, err := text.Peek(headerWindow)
	if err != nil && err != io.EOF {
		return nil, refuse(file, "%v", cause(err))
	}
	if bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head, '\r') >= 0 {
		return openSheet(file, macLines{text}, wanted)
	}
	s := &sheet{file: file, last: make([]parsedCell, len(wanted))}
	most, start, above, separator := 0, 0, 0, ','
	for line, at := 0, 0; at < len(head) && most < len(wanted); line++ {
		cells, _, _ := bytes.Cut(head[at:], []byte("\n"))
		for _, comma := range ";\t," {
			header, _ := newReader(bytes.NewReader(cells), comma).Read()
			if found := countFound(locate(header, wanted)); found > most {
				most, start, separator, above = found, at, comma, line
			}
		}
		at += len(cells) + 1
	}
	if most == 0 {
		return nil, refuse(file, "found no header row that names the columns %s", strings.Join(wanted, ", "))
	}
	_, _ = text.Discard(start) // these bytes are in the buffer
	s.records = newRecords(text, byte(separator), above)
	if !s.next() {
		return nil, s.err
	}
	return s, s.readHeader(wanted)
}

func (s *sheet) readHeader(wanted []string) error {
	for _, name := range s.row {
		s.header = append(s.header, strings.TrimSpace(name))
	}
	s.columns = locate(s.header, wanted)
	for i, name := range s.header {
		twin := slices.IndexFunc(wanted, func(w string) bool { return strings.EqualFold(w, name) })
		if twin >= 0 && !slices.Contains(s.columns, i) {
			return s.fault("the column %q appears twice", name)
		}
	}
	return nil
}

// locate returns the column of each wanted name. Letter case counts only where it tells two names apart.
func locate(header, wanted []string) []int {
	columns := make([]int, len(wanted))
	for k, name := range wanted {
		columns[k] = slices.IndexFunc(header, func(h string) bool { return strings.TrimSpace(h) == name })
		if columns[k] < 0 {
			columns[k] = slices.IndexFunc(header, func(h string) bool {
				h = strings.TrimSpace(h)
				return strings.EqualFold(h, name) && !slices.Contains(wanted, h)
			})
		}
	}
	return columns
}

func countFound(columns []int) (n int) {
	for _, column := range columns {
		if column >= 0 {
			n++
		}
	}
	return n
}

// require refuses a header that lacks one of the first wanted names, which are given again.
func (s *sheet) require(names ...string) error {
	for k, name := range names {
		if s.columns[k] < 0 {
			return s.fault("the header has no column %q", name)
		}
	}
	return nil
}

// next moves to the next row that is not empty. After it returns false, err says why.
func (s *sheet) next() bool {
	for s.err == nil {
		row, err := s.records.read()
		if err != nil {
			s.stop(err)
			return false
		}
		s.row = row
		if len(row) > len(s.header) && s.header != nil && !blank(row[len(s.header):]) {
			s.fail("this row has %d cells and the header has %d; decimal commas need semicolons between the cells",
				len(row), len(s.header))
		} else if !blank(row) {
			return true
		}
	}
	return false
}

func (s *sheet) stop(err error) {
	if parse, ok := errors.AsType[*csv.ParseError](err); ok {
		s.err = fault.At(fault.Position{File: s.file, Line: s.records.line}, "%v", parse.Err)
	} else if err != io.EOF {
		s.err = refuse(s.file, "%v", cause(err))
	} else if s.marked[0] && s.marked[1] {
		s.err = errors.Join(s.doubtful[:]...)
	}
}

var totalLabel = regexp.MustCompile(`(?i)^\s*(grand )?(totals?|sum)\s*:?\s*$`)

// saysTotal reports whether a column that is not wanted calls the current row a total.
func (s *sheet) saysTotal() bool {
	for column, text := range s.row {
		if !slices.Contains(s.columns, column) && strings.ContainsAny(text, "tTmM") && totalLabel.MatchString(text) {
			return true
		}
	}
	return false
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func (s *sheet) fault(format string, args ...any) error {
	return fault.At(fault.Position{File: s.file, Line: s.records.line}, format, args...)
}

// fail records a fault in the current row, unless there is one already.
func (s *sheet) fail(format string, args ...any) {
	if s.err == nil {
		s.err = s.fault(format, args...)
	}
}

// cell returns the current row's text under the k-th wanted name, which may be empty.
func (s *sheet) cell(k int) string {
	if column := s.columns[k]; column >= 0 && column < len(s.row) {
		return strings.TrimSpace(s.row[column])
	}
	return ""
}

// label is cell for text that must be there.
func (s *sheet) label(k int) string {
	text := s.cell(k)
	if text == "" {
		s.fail("the cell under %q is empty", s.header[s.columns[k]])
	} else if len(text) > maxLabel {
		s.fail("the cell under %q is longer than %d bytes", s.header[s.columns[k]], maxLabel)
	}
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			if !utf8.ValidString(text) {
				s.fail("%q is not UTF-8 text; save the file as CSV UTF-8", text)
			}
			return norm.NFC.String(text) // an accent may be typed in two ways
		}
	}
	return text
}

var thousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)

// number is cell for a number that must be there. It may be a percentage, and have a decimal comma if commas
// do not separate the cells.
func (s *sheet) number(k int) float64 {
	if text, last := s.cell(k), &s.last[k]; text != last.text || text == "" {
		last.text, last.value = text, s.parse(k, text)
	}
	return s.last[k].value
}

func (s *sheet) parse(k int, text string) float64 {
	if s.records.comma != ',' {
		text = s.decimalPoint(text)
	}
	x, err := strconv.ParseFloat(text, 64)
	if err == nil {
		return x
	}
	text = strings.Replace(text, "−", "-", 1)
	if share, ok := strings.CutSuffix(text, "%"); ok {
		text = strings.TrimSpace(share) + "e-2"
	}
	if x, err = strconv.ParseFloat(text, 64); err != nil {
		s.fail("%q under %q is not a number; write it with no unit and no thousands separator",
			s.label(k), s.header[s.columns[k]])
	}
	return x
}

// decimalPoint replaces a decimal comma, and notes what would make 1,234 or 1.234 ambiguous.
func (s *sheet) decimalPoint(text string) string {
	for mark, char := range []byte(".,") {
		at := strings.IndexByte(text, char)
		if at < 0 {
			continue
		}
		s.marked[mark] = true
		if at == len(text)-4 && text[0] != '0' && s.doubtful[mark] == nil && thousands.MatchString(text) {
			s.doubtful[mark] = s.fault("%q is ambiguous, since this file has both decimal points and decimal commas; "+
				"write numbers with no thousands separator", text)
		}
		if char == ',' {
			return text[:at] + "." + text[at+1:]
		}
	}
	return text
}
