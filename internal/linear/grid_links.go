package linear

// A node is a place on the finest level. Its line is nil if the level leaves that out.
type node struct {
	line *line
	i    int
}

// A link is an entry of the matrix that fits no band.
type link struct {
	from, to node
	offset   []int // the shortest way from one to the other
	rate     *float64
}

// ends returns the node in whose equation the link stands, and the other one.
func (k *link) ends(transposed bool) (here, there node) {
	if transposed {
		return k.to, k.from
	}
	return k.from, k.to
}

// A linkTable lists links by line. A nil table is empty.
type linkTable struct {
	leaving, entering [][]link
	reach             []int // by axis
}

func (t *linkTable) of(ln *line, transposed bool) []link {
	switch {
	case t == nil:
		return nil
	case transposed:
		return t.entering[ln.index]
	}
	return t.leaving[ln.index]
}

func newLinkTable(s Shape, rates []float64, lines int, locate func(row int) node) *linkTable {
	t := &linkTable{make([][]link, lines), make([][]link, lines), make([]int, len(s.Dims))}
	for k, pair := range s.Links {
		if s.fixed(pair[0]) || pair[0] == pair[1] {
			continue
		}
		entry := link{locate(pair[0]), locate(pair[1]), s.between(pair[0], pair[1]), &rates[k]}
		t.leaving[entry.from.line.index] = append(t.leaving[entry.from.line.index], entry)
		if to := entry.to.line; to != nil {
			t.entering[to.index] = append(t.entering[to.index], entry)
		}
		for axis, step := range entry.offset {
			t.reach[axis] = max(t.reach[axis], abs(step))
		}
	}
	return t
}

// between returns the shortest offset from one row to another.
func (s Shape) between(from, to int) []int {
	offset := make([]int, len(s.Dims))
	for axis := len(s.Dims) - 1; axis >= 0; axis-- {
		n := s.Dims[axis]
		if offset[axis] = to%n - from%n; s.wraps(axis) {
			offset[axis] = wrap(offset[axis]+n/2, n) - n/2
		}
		from, to = from/n, to/n
	}
	return offset
}
