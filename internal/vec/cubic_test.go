package vec

import (
	"math/rand/v2"
	"testing"
)

func TestCubeMatchesItsTwin(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	values := smallIntegers(random, 700)
	for axes := 1; axes <= 4; axes++ {
		c := Cube{Axes: axes}
		copy(c.Strides[:], []int{150, 30, 5, 1}[4-axes:])
		for k := range axes {
			c.Weights[k] = &[4]float64{float64(k), -2, float64(random.IntN(9)), 3}
		}
		if got, want := c.Sum(values[3:]), c.sumGo(values[3:], 0); got != want {
			t.Errorf("%d axes: %v, want %v", axes, got, want)
		}
	}
}
