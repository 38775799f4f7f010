package examples_test

import "math"

// bermudan goes back from date to date by the trapezoidal rule in the normal shock, with linear interpolation in the price.
func bermudan() float64 {
	const strike, rate, sigma, dividend, quarter = 100, 0.05, 0.25, 3, 0.25
	const cells, top, shocks, reach = 8000, 400.0, 1200, 7.0
	value := make([]float64, cells+1)
	read := func(v []float64, price float64) float64 {
		place := min(max(price, 0)/top, 1-1e-12) * cells
		i := int(place)
		return v[i] + (place-float64(i))*(v[i+1]-v[i])
	}
	for date := 4; date > 0; date-- {
		before := make([]float64, cells+1)
		for i := range before {
			price := max(top*float64(i)/cells-float64(date%2*dividend), 0)
			before[i] = max(strike-price, read(value, price))
		}
		clear(value)
		for k := range shocks + 1 {
			z := reach * (2*float64(k)/shocks - 1)
			growth := math.Exp((rate-sigma*sigma/2)*quarter + sigma*math.Sqrt(quarter)*z)
			weight := math.Exp(-rate*quarter-z*z/2) / math.Sqrt(2*math.Pi) * 2 * reach / shocks
			for i := range value {
				value[i] += weight * read(before, growth*top*float64(i)/cells)
			}
		}
	}
	return read(value, 100)
}
