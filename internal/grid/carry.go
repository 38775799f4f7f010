package grid

import "slices"

// Carry returns the value of a neighboring problem as a first guess on this grid, node for node, or nil if the two
// grids differ in size. Where a parameter moves a boundary the nodes move with it, and so does the shape of the value.
// A line gets nil too: its own coarser grids cost next to nothing, and are the better guess.
func (c *Chain) Carry(from *Result) []float64 {
	if len(c.axes) < 2 || from.Fields[0].Times != nil || !slices.Equal(from.Mesh.Dims(), c.mesh.Dims()) {
		return nil
	}
	v := slices.Clone(from.Fields[0].Slices[0])
	c.conform(v)
	return v
}
