package grid

// features guards against a hole, wall or channel so small that several grids in a row miss it, and so agree.
// It is a fine sample of the box, with whether each point lies in the domain.
type features struct {
	shares [][]float64 // by axis, from 0 to 1
	inside []float64
}

// newFeatures samples the box of a chain. It returns nil if the domain is the whole box.
func (r *refinement) newFeatures(c *Chain) *features {
	if r.Inside == nil || r.allFixed() {
		return nil
	}
	const count = 1 << 16
	f, draw, columns := &features{}, newSpreader(count), c.columns(count)
	for axis := range c.dims {
		shares := draw.next()
		for k, u := range shares {
			if state := axis - len(r.Regimes); state < 0 {
				columns[axis][k] = c.tables[axis][int(u*float64(c.dims[axis]))]
			} else {
				columns[axis][k] = c.axes[state].place(u * float64(c.layout.cells[state]))
			}
		}
		f.shares = append(f.shares, shares)
	}
	f.inside = r.at(r.Inside, columns)
	return f
}

// resolved reports whether every sampled point has a node of its own kind nearby. A few may lack one on a large
// grid, for the tip of a sharp corner is never resolved.
func (f *features) resolved(c *Chain) bool {
	if f == nil {
		return true
	}
	allowed := 0
	if len(c.fixed) > 1<<18 {
		allowed = 4
	}
	for k, inside := range f.inside {
		if !f.near(c, k, 0, 0, inside == 0) {
			if allowed--; allowed < 0 {
				return false
			}
		}
	}
	return true
}

// near looks for a node of that kind in the block around point k, given the block's offset on the axes before.
func (f *features) near(c *Chain, k, axis, node int, outside bool) bool {
	if axis == len(c.dims) {
		return c.outside[node] == outside
	}
	u, state := f.shares[axis][k], axis-len(c.model.Regimes)
	if state < 0 {
		return f.near(c, k, axis+1, node+int(u*float64(c.dims[axis]))*c.strides[axis], outside)
	}
	cell := int(u * float64(c.layout.cells[state]))
	for _, i := range [...]int{cell, cell + 1, cell - 1, cell + 2} {
		if i >= 0 && i < c.dims[axis] && f.near(c, k, axis+1, node+i*c.strides[axis], outside) {
			return true
		}
	}
	return false
}
