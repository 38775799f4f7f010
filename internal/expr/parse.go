package expr

import "github.com/lehr-solver/lehr/internal/fault"

// MaxNesting is how deep brackets, signs and powers may nest in one expression.
const MaxNesting = 200

type syntaxKind uint8

const (
	numberSyntax   syntaxKind = iota
	nameSyntax                // Word
	operatorSyntax            // Word, with one or two args
	chainSyntax               // comparisons that share operands: a < x < b. Each arg is one of them
	callSyntax                // Word(args)
	indexSyntax               // args[0][args[1]], or args[0][args[1], args[2]]
	listSyntax                // [args]
)

// A Syntax is an expression as it was written, before its names have a meaning.
type Syntax struct {
	Word     string // the name, function or operator
	kind     syntaxKind
	value    float64
	args     []*Syntax
	source   *Source
	from, to int
}

// String returns the text of s, shortened to fit in a message.
func (s *Syntax) String() string { return excerpt(s.source.Text[s.from:s.to]) }

// Fault returns an error at the start of s.
func (s *Syntax) Fault(format string, args ...any) error {
	return s.source.Fault(s.from, format, args...)
}

// Names visits each mention of a name in s, from left to right.
func (s *Syntax) Names(visit func(*Syntax)) {
	if s.kind == nameSyntax {
		visit(s)
	}
	for _, a := range s.Operands() {
		a.Names(visit)
	}
}

// Operands returns the arguments of s. In a chain of comparisons they are the things compared, each once.
func (s *Syntax) Operands() []*Syntax {
	if s.kind != chainSyntax {
		return s.args
	}
	operands := []*Syntax{s.args[0].args[0]}
	for _, link := range s.args {
		operands = append(operands, link.args[1])
	}
	return operands
}

// How tightly operators bind.
const (
	bindsOr = iota + 1
	bindsAnd
	bindsNot
	bindsComparison
	bindsSum
	bindsProduct
	bindsSign
	bindsPower
)

func binding(symbol string) int {
	switch symbol {
	case "or":
		return bindsOr
	case "and":
		return bindsAnd
	case "<", "<=", ">", ">=", "==", "!=":
		return bindsComparison
	case "+", "-":
		return bindsSum
	case "*", "/", "@":
		return bindsProduct
	case "^":
		return bindsPower
	}
	return 0
}

// A parser reads one expression by precedence climbing (Pratt's method).
type parser struct {
	source     *Source
	last, next token
	depth      int
}

// Parse reads the syntax of an expression.
func Parse(source Source) (_ *Syntax, err error) {
	defer fault.Catch(&err)
	p := parser{source: &source, next: source.scan(0)}
	if p.next.kind == endToken {
		p.fail(0, "the expression is empty")
	}
	s := p.expression(0)
	if p.next.kind != endToken {
		p.unexpected()
	}
	return s, nil
}

func (p *parser) fail(offset int, format string, args ...any) {
	fault.Raise(p.source.Fault(offset, format, args...))
}

func (p *parser) advance() token {
	p.last, p.next = p.next, p.source.scan(p.next.to)
	return p.last
}

func (p *parser) sees(symbol string) bool { return p.next.kind == symbolToken && p.next.text == symbol }

func (p *parser) spelling(t token) string { return excerpt(p.source.Text[t.from:t.to]) }

// finish makes s span from a byte to the last token read.
func (p *parser) finish(from int, s Syntax) *Syntax {
	s.source, s.from, s.to = p.source, from, p.last.to
	return &s
}

// expression reads operands joined by operators that bind more tightly than floor.
func (p *parser) expression(floor int) *Syntax {
	if p.depth++; p.depth > MaxNesting {
		p.fail(p.next.from, "the expression nests more than %d deep", MaxNesting)
	}
	from := p.next.from
	left := p.operand()
	for p.next.kind == symbolToken && binding(p.next.text) > floor {
		switch binds := binding(p.next.text); binds {
		case bindsComparison:
			left = p.comparisons(from, left)
		case bindsPower:
			left = p.binary(from, left, bindsSign)
		default:
			left = p.binary(from, left, binds)
		}
	}
	p.depth--
	return left
}

func (p *parser) binary(from int, left *Syntax, floor int) *Syntax {
	symbol := p.advance().text
	right := p.expression(floor)
	return p.finish(from, Syntax{kind: operatorSyntax, Word: symbol, args: []*Syntax{left, right}})
}

// comparisons reads a < x < b as on paper, and refuses chains that have no reading there.
func (p *parser) comparisons(from int, left *Syntax) *Syntax {
	links := []*Syntax{p.binary(from, left, bindsComparison)}
	for p.next.kind == symbolToken && binding(p.next.text) == bindsComparison {
		if way := p.next.text[0]; way != links[0].Word[0] || way != '<' && way != '>' {
			p.fail(p.next.from, `only comparisons that point one way can be chained; join these with "and"`)
		}
		shared := links[len(links)-1].args[1]
		links = append(links, p.binary(shared.from, shared, bindsComparison))
	}
	return p.finish(from, Syntax{kind: chainSyntax, args: links})
}

func (p *parser) operand() *Syntax {
	from := p.next.from
	if p.sees("-") || p.sees("+") || p.sees("not") {
		symbol, floor := p.advance().text, bindsSign
		if symbol == "not" {
			floor = bindsNot
		}
		arg := p.expression(floor)
		return p.finish(from, Syntax{kind: operatorSyntax, Word: symbol, args: []*Syntax{arg}})
	}
	s := p.atom()
	for p.sees("[") {
		open := p.advance()
		args := []*Syntax{s, p.expression(0)}
		if p.sees(",") {
			p.advance()
			args = append(args, p.expression(0))
		}
		if p.sees(",") {
			p.fail(p.next.from, "an element has at most two indices, its row and its column")
		}
		p.close(open, "]")
		s = p.finish(from, Syntax{kind: indexSyntax, args: args})
	}
	if p.next.kind == exponentToken {
		t := p.advance()
		exponent := p.finish(t.from, Syntax{kind: numberSyntax, value: t.value})
		s = p.finish(from, Syntax{kind: operatorSyntax, Word: "^", args: []*Syntax{s, exponent}})
	}
	return s
}

func (p *parser) atom() *Syntax {
	from := p.next.from
	switch {
	case p.next.kind == numberToken:
		return p.finish(from, Syntax{kind: numberSyntax, value: p.advance().value})
	case p.next.kind == nameToken:
		name := p.advance().text
		if p.sees("(") {
			return p.finish(from, Syntax{kind: callSyntax, Word: name, args: p.list(")", name == "value")})
		}
		return p.finish(from, Syntax{kind: nameSyntax, Word: name})
	case p.sees("["):
		return p.finish(from, Syntax{kind: listSyntax, args: p.list("]", false)})
	case p.sees("("):
		open := p.advance()
		s := p.expression(0)
		p.close(open, ")")
		return s
	case p.next.kind == endToken:
		p.fail(p.last.from, "nothing follows %q", p.spelling(p.last))
	}
	p.fail(from, "expected a number, a name or a bracket, not %q", p.spelling(p.next))
	return nil
}

// list reads an opening bracket, and expressions between commas up to the closing one. If they may be named, as in
// value(x = 1), such an item is the operator "=".
func (p *parser) list(closing string, named bool) []*Syntax {
	open := p.advance()
	var items []*Syntax
	for !p.sees(closing) {
		item := p.expression(0)
		if named && item.kind == nameSyntax && p.sees("=") {
			item = p.binary(item.from, item, 0)
		}
		if items = append(items, item); !p.sees(",") {
			break
		}
		p.advance()
	}
	p.close(open, closing)
	return items
}

func (p *parser) close(open token, closing string) {
	if p.next.kind == endToken {
		p.fail(open.from, "this %q is never closed", open.text)
	}
	if !p.sees(closing) {
		p.unexpected()
	}
	p.advance()
}

// unexpected refuses the token that follows a whole operand.
func (p *parser) unexpected() {
	last, next := p.spelling(p.last), p.spelling(p.next)
	_, isFunction := functions[last]
	switch {
	case next == "=":
		p.fail(p.next.from, `unexpected "="; a comparison is ==, <= or >=`)
	case next == "if" || last == "if":
		p.fail(p.next.from, "unexpected %q; write if(condition, yes, no)", next)
	case p.sees(",") && p.last.kind == numberToken:
		p.fail(p.next.from, `unexpected ","; decimals are written with a point`)
	case p.next.kind != nameToken && p.next.kind != numberToken && !p.sees("("):
		p.fail(p.next.from, "unexpected %q", next)
	case isFunction:
		p.fail(p.next.from, "a function needs brackets: %s(%s)", last, next)
	}
	p.fail(p.next.from, "an operator is missing between %q and %q; a product is written with *", last, next)
}
