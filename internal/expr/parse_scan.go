package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/lehr-solver/lehr/internal/fault"
)

// A Source is the text of an expression, and where the user wrote it.
type Source struct {
	Label string // the key or flag that holds it
	Text  string
	Place func(offset int) fault.Position // of a byte of Text; nil if it is in no file
}

// Fault returns an error at a byte of the text. Where there is no line to point to, it quotes the text.
func (s *Source) Fault(offset int, format string, args ...any) error {
	var at fault.Position
	if s.Place != nil {
		at = s.Place(offset)
	}
	label := s.Label
	if at.Line == 0 {
		label += fmt.Sprintf(" %q", excerpt(s.Text))
	}
	return fault.At(at, "%s: %s", label, fmt.Sprintf(format, args...))
}

// excerpt shortens text to fit in a message.
func excerpt(text string) string {
	const most = 60
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > most {
		return string(runes[:most-3]) + "..."
	}
	return string(runes)
}

type tokenKind uint8

const (
	endToken tokenKind = iota
	numberToken
	nameToken
	symbolToken
	exponentToken // as in x²
)

type token struct {
	kind     tokenKind
	text     string // a name, or a symbol in its plain spelling
	value    float64
	from, to int
}

// symbols pairs each way to type a symbol with its plain spelling. A spelling comes before its prefixes.
var symbols = [...][2]string{
	{"**", "^"}, {"<=", "<="}, {">=", ">="}, {"==", "=="}, {"!=", "!="}, {"&&", "and"}, {"||", "or"}, {"!", "not"},
	{"+", "+"}, {"-", "-"}, {"*", "*"}, {"/", "/"}, {"@", "@"}, {"^", "^"}, {"<", "<"}, {">", ">"},
	{"=", "="}, {"(", "("}, {")", ")"}, {"[", "["}, {"]", "]"}, {",", ","},
	{"−", "-"}, {"–", "-"}, {"×", "*"}, {"·", "*"}, {"⋅", "*"}, {"∗", "*"}, {"÷", "/"}, {"≤", "<="}, {"≥", ">="}, {"≠", "!="},
}

// strayHints tell what to write for characters that mean something elsewhere.
var strayHints = [...][2]string{
	{"&", `write "and"`},
	{"|", `write "or", or abs(x) for |x|`},
	{"~", `write "not", or != for ~=`},
	{"?:", "write if(condition, yes, no)"},
	{"%", "write 5% as 0.05"},
	{"{}", "group with ( and )"},
	{"√", "write sqrt(x)"},
	{".", "functions have no prefix, arithmetic is by element without a dot, and a transpose is transpose(A)"},
	{"#", "a comment belongs outside the quotes"},
	{"\"'“”‘’", "an expression has no quotes inside it, and a transpose is transpose(A)"},
	{";", "write a matrix as [[1, 2], [3, 4]]"},
}

func startsName(r rune) bool { return r == '_' || unicode.IsLetter(r) }

func continuesName(r rune) bool {
	return startsName(r) || unicode.IsDigit(r) || unicode.IsMark(r) || '₀' <= r && r <= '₉'
}

func isKeyword(word string) bool { return word == "and" || word == "or" || word == "not" }

// IsName reports whether an expression can mention word.
func IsName(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return startsName(first) && span(word, continuesName) == len(word) && !isKeyword(word)
}

// span returns the length of the prefix of s whose runes all pass.
func span(s string, pass func(rune) bool) int { return len(s) - len(strings.TrimLeftFunc(s, pass)) }

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// scan returns the first token at or after a byte of the text.
func (s *Source) scan(from int) token {
	from += span(s.Text[from:], func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	rest := s.Text[from:]
	first, width := utf8.DecodeRuneInString(rest)
	switch {
	case rest == "":
		return token{kind: endToken, from: from, to: from}
	case isDigit(first) || first == '.' && span(rest[1:], isDigit) > 0:
		return s.scanNumber(from)
	case first == '∞':
		return token{kind: numberToken, value: constants["inf"], from: from, to: from + width}
	case strings.ContainsRune(superscripts, first):
		return s.scanExponent(from)
	case startsName(first):
		word := rest[:span(rest, continuesName)]
		if isKeyword(word) {
			return token{kind: symbolToken, text: word, from: from, to: from + len(word)}
		}
		return token{kind: nameToken, text: word, from: from, to: from + len(word)}
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(rest, symbol[0]) {
			return token{kind: symbolToken, text: symbol[1], from: from, to: from + len(symbol[0])}
		}
	}
	hint := ""
	for _, stray := range strayHints {
		if strings.ContainsRune(stray[0], first) {
			hint = "; " + stray[1]
		}
	}
	fault.Raise(s.Fault(from, "unexpected %q%s", string(first), hint))
	return token{}
}

func (s *Source) scanNumber(from int) token {
	rest := s.Text[from:]
	n := span(rest, isDigit)
	if strings.HasPrefix(rest[n:], ".") {
		n += 1 + span(rest[n+1:], isDigit)
	}
	number := rest[:n]
	for _, mark := range [...]string{"e", "e+", "e-", "e−", "E", "E+", "E-", "E−"} {
		if after, ok := strings.CutPrefix(rest[n:], mark); ok && span(after, isDigit) > 0 {
			number = rest[:n+len(mark)+span(after, isDigit)]
		}
	}
	value, err := strconv.ParseFloat(strings.Replace(number, "−", "-", 1), 64)
	if errors.Is(err, strconv.ErrRange) {
		fault.Raise(s.Fault(from, "%s is too large a number", excerpt(number)))
	}
	return token{kind: numberToken, value: value, from: from, to: from + len(number)}
}

const superscripts = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"

func (s *Source) scanExponent(from int) token {
	to := from + span(s.Text[from:], func(r rune) bool { return strings.ContainsRune(superscripts, r) })
	value, err := strconv.Atoi(strings.Map(func(r rune) rune {
		return rune("0123456789-"[utf8.RuneCountInString(superscripts[:strings.IndexRune(superscripts, r)])])
	}, s.Text[from:to]))
	if err != nil {
		fault.Raise(s.Fault(from, "cannot read the exponent %s; write it with ^", excerpt(s.Text[from:to])))
	}
	return token{kind: exponentToken, value: float64(value), from: from, to: to}
}
