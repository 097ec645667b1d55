// usage: tally locked|compute|calm. Goroutines that add up numbers.
package main

import (
	"os"
	"sync"
	"time"
)

//go:noinline
func addUp(count int) (sum int) {
	for i := 0; i < count; i++ {
		sum += i * i % 7
	}
	return
}

func main() {
	var lock sync.Mutex
	var group sync.WaitGroup
	jobs := map[string]func(){
		"locked": func() {
			lock.Lock()
			defer lock.Unlock()
			time.Sleep(30 * time.Millisecond)
		},
		"compute": func() { addUp(5000000) },
		"calm": func() {
			time.Sleep(500 * time.Millisecond)
			addUp(1000)
		},
	}
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for round := 0; round < 25; round++ {
				jobs[os.Args[1]]()
			}
		}()
	}
	group.Wait()
}
