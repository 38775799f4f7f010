package vec

// A Cube is the 4 by 4 by ... corner of an array that a tensor cubic reads, with the weights along each of its axes.
type Cube struct {
	Axes    int    // 1 to 4
	Strides [4]int // that of the last axis is 1
	Weights [4]*[4]float64
}

// Sum returns the weighted sum of the cube that starts at values[0].
func (c *Cube) Sum(values []float64) float64 {
	reach := 0
	for _, stride := range c.Strides[:c.Axes] {
		reach += 3 * stride
	}
	if _ = values[reach]; useAssembly && c.Axes > 1 {
		return cubeSIMD(&values[0], c.Axes, &c.Strides, &c.Weights)
	}
	return c.sumGo(values, 0)
}

func (c *Cube) sumGo(values []float64, axis int) (sum float64) {
	w := c.Weights[axis]
	if axis == c.Axes-1 {
		return (w[0]*values[0] + w[1]*values[1]) + (w[2]*values[2] + w[3]*values[3])
	}
	for j, weight := range w {
		sum += weight * c.sumGo(values[j*c.Strides[axis]:], axis+1)
	}
	return sum
}
