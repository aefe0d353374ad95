// Package search finds a point of a grid that passes a test, and of which no coordinate can go one step lower. The test
// is costly, and only roughly monotonic: a lower point may pass where a higher one has failed.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Point holds an index into each variable's values.
type Point []int

// with returns a copy of the point in which one coordinate is changed.
func (p Point) with(i, value int) Point {
	changed := slices.Clone(p)
	changed[i] = value
	return changed
}

// Test reports whether a point passes. It is called concurrently, and at most once for each point.
type Test func(context.Context, Point) (bool, error)

// ErrNonePasses says that the highest point has failed.
var ErrNonePasses = errors.New("the highest point does not pass")

// searcher remembers the answer for each point that has been tested.
type searcher struct {
	test  Test
	known map[string]bool
}

// Minimize lowers each coordinate of highest in turn. Since that changes what the earlier ones need, it then tests one
// step down in each, and goes on until all of those fail. The result does not depend on the number of cores.
func Minimize(ctx context.Context, highest Point, test Test) (Point, error) {
	s := &searcher{test: test, known: map[string]bool{}}
	if passed, err := s.testAll(ctx, highest); err != nil || !passed[0] {
		return nil, cmp.Or(err, ErrNonePasses)
	}
	point := highest
	for i := range point {
		var err error
		if point, err = s.lower(ctx, point, i); err != nil {
			return nil, err
		}
	}
	for {
		i, err := s.findLowerable(ctx, point)
		if i < 0 || err != nil {
			return point, err
		}
		if point, err = s.lower(ctx, point.with(i, point[i]-1), i); err != nil {
			return nil, err
		}
	}
}

// lower returns a passing point with one coordinate as low as it finds. Each round cuts the range in three, which
// keeps two cores busy.
func (s *searcher) lower(ctx context.Context, point Point, i int) (Point, error) {
	for low := 0; low < point[i]; {
		width := point[i] - low
		first, second := low+width/3, low+2*width/3
		passed, err := s.testAll(ctx, point.with(i, first), point.with(i, second))
		switch {
		case err != nil:
			return nil, err
		case passed[0]:
			point = point.with(i, first)
		case passed[1]:
			point, low = point.with(i, second), first+1
		default:
			low = second + 1
		}
	}
	return point, nil
}

// findLowerable returns the first coordinate with which a point still passes one step lower, or -1.
func (s *searcher) findLowerable(ctx context.Context, point Point) (int, error) {
	var coordinates []int
	var lower []Point
	for i := range point {
		if point[i] > 0 {
			coordinates, lower = append(coordinates, i), append(lower, point.with(i, point[i]-1))
		}
	}
	passed, err := s.testAll(ctx, lower...)
	if i := slices.Index(passed, true); i >= 0 {
		return coordinates[i], err
	}
	return -1, err
}

// testAll tests those of some points that are new, in parallel, and returns the answers for all.
func (s *searcher) testAll(ctx context.Context, points ...Point) ([]bool, error) {
	answers := map[string]*bool{}
	testers, ctx := errgroup.WithContext(ctx)
	for _, point := range points {
		key := fmt.Sprint(point)
		if _, isKnown := s.known[key]; isKnown || answers[key] != nil {
			continue
		}
		answer := new(bool)
		answers[key] = answer
		testers.Go(func() (err error) {
			*answer, err = s.test(ctx, point)
			return err
		})
	}
	if err := testers.Wait(); err != nil {
		return nil, err
	}
	for key, answer := range answers {
		s.known[key] = *answer
	}
	passed := make([]bool, len(points))
	for i, point := range points {
		passed[i] = s.known[fmt.Sprint(point)]
	}
	return passed, nil
}
