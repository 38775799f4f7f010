package vec

import "unsafe"

// A Row is the entries from Lo up to Hi of a sparse matrix, and the column that their differences are taken from.
type Row struct{ Lo, Hi, Center int32 }

// Drifts sets dst[k] to the sum of p[e]·(x[next[e]] - x[Center]) over the entries e of rows[k].
// If ascending, next rises strictly within each row. The caller vouches for every index: the kernel checks none.
func Drifts(dst []float64, rows []Row, next []int32, p, x []float64, ascending bool) {
	if rows = rows[:len(dst)]; useAssembly && len(dst) > 0 {
		driftsSIMD(dst, unsafe.Slice(&rows[0].Lo, 3*len(rows)), next, p, x, ascending)
		return
	}
	driftsGo(dst, rows, next, p, x)
}

func driftsGo(dst []float64, rows []Row, next []int32, p, x []float64) {
	for k, row := range rows {
		sum, center, weights := 0.0, x[row.Center], p[row.Lo:row.Hi]
		for e, j := range next[row.Lo:row.Hi] {
			sum += weights[e] * (x[j] - center)
		}
		dst[k] = sum
	}
}
