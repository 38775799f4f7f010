// Command evaluate prints the seconds that the library takes, on one core, for the values of a result at a file of points.
// It is the Go half of evaluate.py.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/lehr-solver/lehr"
	"github.com/lehr-solver/lehr/data"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: evaluate RESULT POINTS")
	}
	solution, err := lehr.Load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	points, err := data.ReadTable(os.Args[2], solution.Problem().Coordinates()...)
	if err != nil {
		log.Fatal(err)
	}
	best, options := math.Inf(1), lehr.EvalOptions{ValuesOnly: true, Threads: 1}
	for range 3 {
		began := time.Now()
		if _, err := solution.EvalColumns(context.Background(), points.Columns, options); err != nil {
			log.Fatal(err)
		}
		best = min(best, time.Since(began).Seconds())
	}
	fmt.Println(best)
}
