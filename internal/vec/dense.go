package vec

// The tile of C that gemmSIMD keeps in registers.
const tileRows, tileColumns = 4, 8

// Gemm adds the product of A, which is m by k, and B, which is k by n, to C. Entry (i, j) of A is a[i*down + j*across].
// The rows of B and C are contiguous, and bStride and cStride apart. It is fastest when 4 divides m and 8 divides n.
func Gemm(m, n, k int, a []float64, down, across int, b []float64, bStride int, c []float64, cStride int) {
	if m == 0 || n == 0 || k == 0 {
		return
	}
	_, _, _ = a[(m-1)*down+(k-1)*across], b[(k-1)*bStride+n-1], c[(m-1)*cStride+n-1]
	i := 0
	for ; useAssembly && n%tileColumns == 0 && i+tileRows <= m; i += tileRows {
		gemmSIMD(n, k, &a[i*down], down, across, &b[0], bStride, &c[i*cStride], cStride)
	}
	if i < m {
		gemmGo(m-i, n, k, a[i*down:], down, across, b, bStride, c[i*cStride:], cStride)
	}
}

func gemmGo(m, n, k int, a []float64, down, across int, b []float64, bStride int, c []float64, cStride int) {
	for i := range m {
		for j := range k {
			Axpy(c[i*cStride:][:n], a[i*down+j*across], b[j*bStride:])
		}
	}
}

// SetProduct sets each entry of dst to the product of those of x and y.
func SetProduct(dst, x, y []float64) {
	if x, y = x[:len(dst)], y[:len(dst)]; useAssembly {
		setProductSIMD(dst, x, y)
		return
	}
	setProductGo(dst, x, y)
}

func setProductGo(dst, x, y []float64) {
	for i := range dst {
		dst[i] = x[i] * y[i]
	}
}

// AddProduct adds to each entry of dst the product of those of x and y.
func AddProduct(dst, x, y []float64) {
	if x, y = x[:len(dst)], y[:len(dst)]; useAssembly {
		addProductSIMD(dst, x, y)
		return
	}
	addProductGo(dst, x, y)
}

func addProductGo(dst, x, y []float64) {
	for i := range dst {
		dst[i] += x[i] * y[i]
	}
}
