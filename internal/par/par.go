// Package par spreads loops over cores.
package par

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A Pool is a number of workers. A nil Pool has one.
type Pool struct{ workers int }

// New returns a pool of that many threads, or of one for each core if threads is 0.
func New(threads int) *Pool {
	if threads <= 0 {
		threads = runtime.GOMAXPROCS(0)
	}
	return &Pool{min(threads, runtime.GOMAXPROCS(0))}
}

// Workers returns the number of workers.
func (p *Pool) Workers() int {
	if p == nil {
		return 1
	}
	return p.workers
}

// For calls do on consecutive chunks of [0, n), each of the given size but the last. Chunks do not depend on the number
// of workers, so a result that is reduced by chunk, in order, does not either. No two calls share a worker at one time.
func (p *Pool) For(n, chunk int, do func(worker, lo, hi int)) {
	workers := min(p.Workers(), (n+chunk-1)/chunk)
	if workers <= 1 {
		for lo := 0; lo < n; lo += chunk {
			do(0, lo, min(lo+chunk, n))
		}
		return
	}
	var next atomic.Int64
	var group sync.WaitGroup
	work := func(worker int) {
		for lo := int(next.Add(1)-1) * chunk; lo < n; lo = int(next.Add(1)-1) * chunk {
			do(worker, lo, min(lo+chunk, n))
		}
	}
	for worker := 1; worker < workers; worker++ {
		group.Go(func() { work(worker) })
	}
	work(0)
	group.Wait()
}
