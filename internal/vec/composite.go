package vec

import "math"

// piece is how many numbers the functions here hold aside at once. Their dst may be x.
const piece = 256

// decay sets dst to exp(-|x|), and returns it.
func decay(dst, x []float64) []float64 {
	dst = dst[:len(x)]
	for i, v := range x {
		dst[i] = -math.Abs(v)
	}
	Exp(dst, dst)
	return dst
}

// Logistic sets dst to 1/(1 + exp(-x)).
func Logistic(dst, x []float64) {
	var room [piece]float64
	for lo := 0; lo < len(dst); lo += piece {
		for i, e := range decay(room[:], x[lo:min(lo+piece, len(dst))]) {
			dst[lo+i] = max(e, math.Copysign(1, x[lo+i])) / (1 + e)
		}
	}
}

// Softplus sets dst to log(1 + exp(x)).
func Softplus(dst, x []float64) {
	var room, logs [piece]float64
	for lo := 0; lo < len(dst); lo += piece {
		small := decay(room[:], x[lo:min(lo+piece, len(dst))])
		for i, e := range small {
			logs[i] = 1 + e
		}
		Log(logs[:len(small)], logs[:len(small)])
		for i, e := range small {
			rounded := 1 + e // what that lost is put back to first order
			dst[lo+i] = max(x[lo+i], 0) + (logs[i] + (e-(rounded-1))/rounded)
		}
	}
}

// Erfc sets dst to 1 - erf(x).
func Erfc(dst, x []float64) {
	const vanished = 30 // beyond which the result is 0 or 2
	var sizes, gauss, scaled [piece]float64
	for lo := 0; lo < len(dst); lo += piece {
		n := min(piece, len(dst)-lo)
		for i, v := range x[lo : lo+n] {
			sizes[i] = min(math.Abs(v), vanished)
			gauss[i] = -float64(sizes[i] * sizes[i])
		}
		Exp(gauss[:n], gauss[:n])
		Erfcx(scaled[:n], sizes[:n])
		for i, v := range sizes[:n] {
			tail := scaled[i] * gauss[i] * (1 - math.FMA(v, v, -float64(v*v))) // with the rounding of the square
			if x[lo+i] < 0 {
				tail = 2 - tail
			}
			dst[lo+i] = tail
		}
	}
}
