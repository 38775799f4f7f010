package nn

import (
	"fmt"
	"slices"
)

// A polynomial tables the monomials that the jets of a shape's terms are made of. Monomial 0 is the constant 1.
type polynomial struct {
	steps  []step  // monomial i+1 is an earlier one times an input
	pieces []piece // ascending in term
}

type step struct{ from, input int }

// A piece says that one entry of a term's jet is a multiple of a monomial.
type piece struct {
	term, entry, monomial int
	times                 float64
}

func newPolynomial(s Shape, pairs [][2]int) polynomial {
	var p polynomial
	known := map[string]int{"[]": 0}
	var place func(inputs []int) int
	place = func(inputs []int) int {
		key := fmt.Sprint(inputs)
		if _, ok := known[key]; !ok {
			last := len(inputs) - 1
			from := place(inputs[:last])
			p.steps = append(p.steps, step{from, inputs[last]})
			known[key] = len(p.steps)
		}
		return known[key]
	}
	entry := map[[2]int]int{}
	for e, pair := range pairs {
		entry[pair] = 1 + s.Inputs + e
	}
	for j, term := range s.Terms {
		p.pieces = append(p.pieces, piece{j, 0, place(term), 1})
		for _, k := range distinct(term) {
			once, power := lower(term, k)
			p.pieces = append(p.pieces, piece{j, 1 + k, place(once), power})
			for _, l := range distinct(once) {
				if e, ok := entry[[2]int{k, l}]; ok {
					twice, next := lower(once, l)
					p.pieces = append(p.pieces, piece{j, e, place(twice), power * next})
				}
			}
		}
	}
	return p
}

func distinct(term []int) []int { return slices.Compact(slices.Clone(term)) }

// lower differentiates a monomial in one of its inputs.
func lower(term []int, input int) (rest []int, power float64) {
	for _, k := range term {
		if k == input {
			power++
		}
	}
	at := slices.Index(term, input)
	return slices.Delete(slices.Clone(term), at, at+1), power
}
