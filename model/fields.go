package model

// A field ties a key of the file to the place that holds its value. Reading and writing both go by these tables.
type field struct {
	key    string
	target any
}

func (m *Model) fields() []field {
	return []field{
		{"title", &m.Title}, {"parameters", &m.Parameters}, {"states", &m.States}, {"actions", &m.Actions},
		{"let", &m.Let}, {"dynamics", &m.Dynamics}, {"domain", m.domainFields()},
		{"minimize", m.objectiveFields()}, {"maximize", m.objectiveFields()},
	}
}

func (m *Model) domainFields() []field { return []field{{"inside", &m.Inside}} }

func (m *Model) objectiveFields() []field {
	return []field{
		{"running", &m.Running}, {"exit", &m.Exit}, {"discount", &m.Discount},
		{"horizon", &m.Horizon}, {"terminal", &m.Terminal}, {"stop", &m.Stop},
	}
}

func (s *State) fields() []field {
	return []field{
		{"size", &s.Size}, {"range", &s.Range}, {"boundary", &s.Boundary}, {"start", &s.Start}, {"points", &s.Points},
		{"spacing", &s.Spacing}, {"cluster", &s.Cluster}, {"values", &s.Values}, {"rates", &s.Rates},
	}
}

func (a *Action) fields() []field {
	return []field{
		{"size", &a.Size}, {"values", &a.Values}, {"weights", &a.Weights}, {"range", &a.Range}, {"points", &a.Points},
		{"normal", &a.Normal}, {"ball", &a.Ball},
	}
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}
