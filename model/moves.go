package model

// A Shock is a random number, drawn afresh at each move that uses it. Exactly one law is set.
type Shock struct {
	Name        string
	Normal      Pair // the mean and the standard deviation
	Lognormal   Pair // those of the logarithm
	Exponential Expr // the mean
	Gamma       Pair // the shape and the scale
	Poisson     Expr // the mean
	Uniform     Pair
	Values      []Expr
	Weights     []Expr // of the Values; equal if absent
}

// A Jump happens at a rate. The one named N makes dN usable in the Dynamics.
type Jump struct {
	Name   string
	Rate   Expr
	Amount Expr // paid at each jump
}

// An Impulse moves the state at once, whenever the controller likes.
type Impulse struct {
	Name   string
	When   Expr            // a condition under which it is available
	Choose []Action        // what the controller picks in making it
	To     map[string]Expr // the new value of each state that changes
	Amount Expr
}

// An Event moves the state on dates. Choose, To and Amount are as in an Impulse.
type Event struct {
	Name   string
	At     Dates
	Choose []Action
	To     map[string]Expr
	Amount Expr
	Stop   Expr // paid on choosing to stop on one of the dates, before the move
}

// Dates are a List of times, or else the multiples of Every up to the horizon.
type Dates struct {
	List  []Expr
	Every Expr
}

func (s *Shock) fields() []field {
	return []field{
		{"normal", &s.Normal}, {"lognormal", &s.Lognormal}, {"exponential", &s.Exponential}, {"gamma", &s.Gamma},
		{"poisson", &s.Poisson}, {"uniform", &s.Uniform}, {"values", &s.Values}, {"weights", &s.Weights},
	}
}

func (j *Jump) fields() []field { return []field{{"rate", &j.Rate}, {"amount", &j.Amount}} }

func (i *Impulse) fields() []field {
	return []field{{"when", &i.When}, {"choose", actionsOf(&i.Choose)}, {"to", &i.To}, {"amount", &i.Amount}}
}

func (e *Event) fields() []field {
	return []field{{"at", &e.At}, {"stop", &e.Stop}, {"choose", actionsOf(&e.Choose)}, {"to", &e.To}, {"amount", &e.Amount}}
}

func (s *Shock) name() *string   { return &s.Name }
func (j *Jump) name() *string    { return &j.Name }
func (i *Impulse) name() *string { return &i.Name }
func (e *Event) name() *string   { return &e.Name }
