package examples_test

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// americanPut averages two binomial trees, whose errors alternate.
func americanPut() float64 {
	const strike, r, sigma, spot = 40, 0.06, 0.2, 36
	tree := func(n int) float64 {
		up, growth := math.Exp(sigma/math.Sqrt(float64(n))), math.Exp(r/float64(n))
		p, v := (growth-1/up)/(up-1/up), make([]float64, n+2)
		for step := n; step >= 0; step-- {
			s := spot * math.Pow(up, -float64(step))
			for i := range step + 1 {
				v[i] = max(strike-s, (p*v[i+1]+(1-p)*v[i])/growth)
				s *= up * up
			}
		}
		return v[0]
	}
	return (tree(2000) + tree(2001)) / 2
}

// huggett extrapolates two explicit upwind schemes. Nobody saves past a = 1.35, so the grid ends there.
func huggett() float64 { return 2*upwindSaver(300) - upwindSaver(150) }

func upwindSaver(n int) float64 {
	const rho, r, switching, limit, top = 0.05, 0.03, 1.2, -0.15, 1.35
	h := (top - limit) / float64(n)
	income := func(z, i int) float64 { return 0.1*float64(z+1) + r*(limit+h*float64(i)) }
	v := [2][]float64{make([]float64, n+1), make([]float64, n+1)}
	for z := range v {
		for i := range v[z] {
			v[z][i] = -1 / (rho * income(0, i))
		}
	}
	dt, change := 4*h, make([]float64, n+1)
	for range int(200 / dt) {
		for z := range v {
			for i := range change {
				best := -1 / income(z, i) // from standing still, or else from moving toward a neighbor
				for _, j := range [2]int{max(i-1, 0), min(i+1, n)} {
					slope := (v[z][j] - v[z][i]) / (h * float64(j-i))
					if c := 1 / math.Sqrt(slope); (income(z, i)-c)*float64(j-i) > 0 {
						best = max(best, (income(z, i)-c)*slope-1/c)
					}
				}
				change[i] = best + switching*(v[1-z][i]-v[z][i]) - rho*v[z][i]
			}
			floats.AddScaled(v[z], dt, change)
		}
	}
	return v[0][n/10]
}

// pendulum marches the HJB equation to rest by the midpoint rule. The angles begin at the start, theta = 3.
func pendulum() float64 {
	const angles, speeds, fastest, dt = 40, 61, 6.0, 0.01
	const friction, most, discount = 0.2, 0.75, 0.5
	const hTheta, hOmega = 2 * math.Pi / angles, 2 * fastest / (speeds - 1)
	type field [angles][speeds + 4]float64 // with two ghosts at each end, which continue it as a line
	advance := func(to, from, v *field, dt float64) {
		for i := range v {
			for k := 2; k > 0; k-- {
				v[i][k-1], v[i][speeds+4-k] = 2*v[i][k]-v[i][k+1], 2*v[i][speeds+3-k]-v[i][speeds+2-k]
			}
		}
		for i := range v {
			sin, cos := math.Sincos(3 + hTheta*float64(i))
			near := func(k int) *[speeds + 4]float64 { return &v[(i+k+angles)%angles] }
			a, b, w, c, d := near(-2), near(-1), near(0), near(1), near(2)
			for j := 2; j < speeds+2; j++ {
				omega := hOmega*float64(j-2) - fastest
				vTheta := (8*(c[j]-b[j]) - d[j] + a[j]) / (12 * hTheta)
				slope := (8*(w[j+1]-w[j-1]) - w[j+2] + w[j-2]) / (12 * hOmega)
				bend := (16*(w[j+1]+w[j-1]) - w[j+2] - w[j-2] - 30*w[j]) / (12 * hOmega * hOmega)
				u := max(-most, min(most, -slope))
				to[i][j] = from[i][j] + dt*(1-cos+u*u/2+omega*vTheta+(sin-friction*omega+u)*slope+bend/2-discount*w[j])
			}
		}
	}
	var v, half field
	for range int(20 / dt) {
		advance(&half, &v, &v, dt/2)
		advance(&v, &v, &half, dt)
	}
	return v[0][2+speeds/2]
}
