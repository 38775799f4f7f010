package model

// A Population replaces whoever exits, stops or dies by a newcomer, who is drawn from the states' Start.
type Population struct {
	Renewed bool // the model has a population; a Death implies that
	Death   Expr // a rate, or in discrete time a probability. It acts on the law, and not on the value
}

// An Unknown is a parameter that a Condition determines, such as "mean(a) == k". It needs a Range, a Guess or both.
type Unknown struct {
	Name      string
	Range     Pair
	Guess     Expr
	Condition Expr
}

// A Transition is a change at time 0 that nobody foresaw, and that all foresee from then on. The zero Transition is absent.
type Transition struct {
	Until Expr            // the time by which the economy has settled again
	Paths map[string]Expr // of the parameters that move, as expressions of t
}

func (p *Population) fields() []field { return []field{{"death", &p.Death}} }
func (t *Transition) fields() []field { return []field{{"until", &t.Until}, {"paths", &t.Paths}} }

func (u *Unknown) fields() []field {
	return []field{{"range", &u.Range}, {"guess", &u.Guess}, {"condition", &u.Condition}}
}

func (u *Unknown) name() *string { return &u.Name }
