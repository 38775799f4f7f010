package grid

// Interpolation near a curved boundary reads nodes that lie outside it. They are filled layer by layer, each from the
// polynomials along the axes through the nodes already known and, in the first layer, the boundary's own amount.

// A filler adds a multiple of one known number to a node that is being filled.
type filler struct {
	to, from int
	amount   *float64 // stands in for the node from, if set
	weight   float64
}

// extend fills the nodes of a field at which it has no value of its own.
func (c *Chain) extend(field []float64, edge Edge) {
	if c.outside == nil && edge != Free {
		return
	}
	unknown := c.outside
	if edge == Free {
		unknown = c.fixed
	}
	if c.fillers[edge] == nil {
		c.fillers[edge] = c.planFilling(unknown, edge)
	}
	for node, out := range unknown {
		if out {
			field[node] = 0
		}
	}
	for _, f := range c.fillers[edge] {
		if f.amount != nil {
			field[f.to] += f.weight * *f.amount
		} else {
			field[f.to] += f.weight * field[f.from]
		}
	}
}

// neighbor returns the node beside another in the direction of one of the axes' bands, or -1 past an end.
func (c *Chain) neighbor(node, band int) int {
	axis := len(c.model.Regimes) + band/2
	i := c.index(node, axis) + 1 - 2*(band%2)
	switch {
	case i >= 0 && i < c.dims[axis]:
		return node + c.steps[band]
	case c.axes[band/2].period > 0:
		return node - c.steps[band]*(c.dims[axis]-1)
	}
	return -1
}

func (c *Chain) planFilling(unknown []bool, edge Edge) []filler {
	bands := 2 * len(c.axes)
	crossing := map[[2]int]*arm{} // by the running node and the band
	var front []int
	for _, b := range c.batches {
		for k := 0; b.gathering != nil && k < b.count; k++ {
			for band := range bands {
				if a := &b.arms[band][k]; a.to == exits && edge != Free {
					crossing[[2]int{b.nodes[k], band}] = a
				}
			}
		}
	}
	layer := make([]uint8, len(unknown)) // 0 while unknown, 1 for nodes with a value of their own
	for node, out := range unknown {
		if !out {
			layer[node] = 1
		}
	}
	for node, out := range unknown {
		for _, step := range c.steps[:bands] {
			if next := node + step; !out && (next < 0 || next >= len(unknown) || unknown[next]) {
				front = append(front, node)
				break
			}
		}
	}

	fillers := []filler{}
	for depth := uint8(2); depth < uint8(2+bands); depth++ { // a cubic reaches two nodes along each axis
		var next []int
		for _, node := range front {
			for band := range bands {
				if to := c.neighbor(node, band); to >= 0 && layer[to] == 0 {
					layer[to], next = depth, append(next, to)
				}
			}
		}
		known := func(node int) bool { return node >= 0 && layer[node] != 0 && layer[node] < depth }
		for _, to := range next {
			fillers = c.fillNode(fillers, to, edge, known, crossing)
		}
		front = next
	}
	return fillers
}

// fillNode appends the fillers of one node: a mean over the axes, in which a short reach and a high degree count most.
func (c *Chain) fillNode(fillers []filler, to int, edge Edge, known func(int) bool, crossing map[[2]int]*arm) []filler {
	start, total := len(fillers), 0.0
	for band := range 2 * len(c.axes) {
		// Distances are in steps from the node, which is smooth enough on any ruler.
		var places [4]float64
		var terms [4]filler
		n, most, from, distance := 0, 3, c.neighbor(to, band), 1.0
		if edge == Free {
			most = 2
		}
		if !known(from) {
			continue
		}
		if a := crossing[[2]int{from, band ^ 1}]; a != nil {
			places[0], terms[0], n, most = 1-a.cut, filler{from: -1, amount: &a.amount}, 1, 4
			if beyond := c.neighbor(from, band); a.cut < 0.4 && known(beyond) {
				from, distance = beyond, 2 // too near the crossing to say anything of the slope
			}
		}
		for ; n < most && known(from); n++ {
			places[n], terms[n] = distance, filler{from: from}
			from, distance = c.neighbor(from, band), distance+1
		}
		trust := float64(int(1)<<(6*n)) / (0.01 + places[0]*places[0])
		total += trust
		for i, term := range terms[:n] {
			term.to, term.weight = to, trust
			for j, place := range places[:n] {
				if j != i {
					term.weight *= place / (place - places[i])
				}
			}
			if term.amount == nil || edge == Pays {
				fillers = append(fillers, term)
			}
		}
	}
	for i := range fillers[start:] {
		fillers[start+i].weight /= total
	}
	return fillers
}
