package fleet

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// inParallel calls work for each index below count, on every processor.
func inParallel(count int, work func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				work(i)
			}
		})
	}
	workers.Wait()
}
