package queues

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

var (
	eitherFlavor = []*Flavor{reserved, spot}
	onlyReserved = []*Flavor{reserved}
)

// division is the CPU that a queue is charged in each flavor.
type division struct{ Reserved, Spot int64 }

func divisionOf(usage FlexibleUsage, q *Queue) division {
	return division{Reserved: usage.Used(q, reservedCPU), Spot: usage.Used(q, spotCPU)}
}

func cpuIn(q *Queue, flavors []*Flavor) FlavorChoice {
	return FlavorChoice{Queue: q, Resource: cpu, Flavors: flavors}
}

// newTwoFlavorQueue returns a queue without a cohort that has 8 in each flavor.
func newTwoFlavorQueue() *Queue {
	return newCPUQueue(ClusterQueue, "q", nil, fixedLimit(8), reserved, spot)
}

// newTwoFlavorCohort returns two queues whose cohort has 8 in each flavor. b may use at most capOfB of each.
func newTwoFlavorCohort(capOfB int64) (a, b *Queue) {
	cohort := newCPUQueue(Cohort, "cohort", nil, fixedLimit(8), reserved, spot)
	a = newCPUQueue(ClusterQueue, "a", cohort, Limit{SubtreeQuota: 6, MaxUsage: NoLimit}, reserved, spot)
	b = newCPUQueue(ClusterQueue, "b", cohort, Limit{SubtreeQuota: 2, MaxUsage: capOfB}, reserved, spot)
	return a, b
}

func TestFlexibleUsageAdd(t *testing.T) {
	type addition struct {
		flavors []*Flavor
		amount  int64
	}
	for name, c := range map[string]struct {
		additions []addition
		want      division
	}{
		"the first flavor is preferred":        {[]addition{{eitherFlavor, 6}}, division{6, 0}},
		"the rest goes to the next flavor":     {[]addition{{eitherFlavor, 12}}, division{8, 4}},
		"the excess goes to the first flavor":  {[]addition{{eitherFlavor, 20}}, division{12, 8}},
		"an amount with no choice stays":       {[]addition{{onlyReserved, 10}}, division{10, 0}},
		"an earlier amount moves to make room": {[]addition{{eitherFlavor, 6}, {onlyReserved, 5}}, division{8, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			q := newTwoFlavorQueue()
			usage := NewFlexibleUsage()
			for _, added := range c.additions {
				usage.Add(cpuIn(q, added.flavors), added.amount)
			}
			testcheck.Equal(t, "division", c.want, divisionOf(usage, q))
			testcheck.Equal(t, "total", c.want.Reserved+c.want.Spot, usage.Total(q, cpu))
		})
	}
}

func TestASiblingsAmountMovesToMakeRoomInTheCohort(t *testing.T) {
	for name, capOfB := range map[string]int64{"b is within its cap": NoLimit, "b is over its cap": 2} {
		t.Run(name, func(t *testing.T) {
			a, b := newTwoFlavorCohort(capOfB)
			usage := NewFlexibleUsage()
			usage.Add(cpuIn(a, eitherFlavor), 8)
			usage.Add(cpuIn(b, onlyReserved), 6)
			testcheck.Equal(t, "a", division{2, 6}, divisionOf(usage, a))
			testcheck.Equal(t, "b", division{6, 0}, divisionOf(usage, b))
			testcheck.Equal(t, "cohort", division{8, 6}, divisionOf(usage, a.Parent))
		})
	}
}

func TestFlexibleUsageAvailable(t *testing.T) {
	for name, c := range map[string]struct {
		flavors      []*Flavor
		wanted, want int64
	}{
		"the flavors add up":           {eitherFlavor, 100, 10},
		"it stops at what is wanted":   {eitherFlavor, 3, 3},
		"room from moving is included": {onlyReserved, 100, 8},
	} {
		t.Run(name, func(t *testing.T) {
			q := newTwoFlavorQueue()
			usage := NewFlexibleUsage()
			usage.Add(cpuIn(q, eitherFlavor), 6)
			testcheck.Equal(t, "available", c.want, usage.Available(cpuIn(q, c.flavors), c.wanted))
			testcheck.Equal(t, "division afterwards", division{6, 0}, divisionOf(usage, q))
		})
	}
}

func TestFlavorChoicePotentialAvailable(t *testing.T) {
	_, b := newTwoFlavorCohort(3)
	testcheck.Equal(t, "two flavors with a cap of 3", int64(6), cpuIn(b, eitherFlavor).PotentialAvailable())
}

func TestACloneIsIndependent(t *testing.T) {
	q := newTwoFlavorQueue()
	original := NewFlexibleUsage()
	original.Add(cpuIn(q, eitherFlavor), 6)
	clone := original.Clone()
	clone.Add(cpuIn(q, onlyReserved), 8)
	testcheck.Equal(t, "clone", division{8, 6}, divisionOf(clone, q))
	testcheck.Equal(t, "original", division{6, 0}, divisionOf(original, q))
	testcheck.Equal(t, "room in the original", int64(8), original.Available(cpuIn(q, onlyReserved), 100))
}

func TestCheckNamesTheLimit(t *testing.T) {
	onReserved := labels.Set{"pool": "reserved"}
	for name, c := range map[string]struct {
		podsOfA, podsOfB int
		selector         labels.Set
		want             string
	}{
		"there is room":                   {0, 5, nil, ""},
		"the queue's cap in both flavors": {0, 6, nil, "b: reserved + spot, 6 of 6"},
		"the queue's cap in one flavor":   {0, 3, onReserved, "b: reserved, 3 of 3"},
		"the cohort's limit":              {8, 0, onReserved, "cohort: reserved, 8 of 8"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newTwoFlavorCohort(3)
			pod := PodUsage{Requests: resources.Amounts{cpu: 1}, NodeSelector: c.selector}
			usage := NewFlexibleUsage()
			usage.Charge(a, pod, c.podsOfA)
			usage.Charge(b, pod, c.podsOfB)
			var got string
			if s := usage.Check(b, pod); s != nil {
				got = fmt.Sprintf("%s: %s, %d of %d", s.Queue.Object.Name, s.Flavor, s.Used, s.Limit)
			}
			testcheck.Equal(t, "shortage of b", c.want, got)
		})
	}
}

func TestBatch(t *testing.T) {
	for name, c := range map[string]struct {
		flavors []*Flavor
		want    division
	}{
		"a queue with one flavor":  {onlyReserved, division{10, 0}},
		"a queue with two flavors": {eitherFlavor, division{8, 2}},
	} {
		q := newCPUQueue(ClusterQueue, "q", nil, fixedLimit(8), c.flavors...)
		usage := NewFlexibleUsage()
		batch := usage.Batch()
		batch.Charge(q, PodUsage{Requests: resources.Amounts{cpu: 2}}, 3)
		batch.Charge(q, PodUsage{Requests: resources.Amounts{cpu: 4}}, 1)
		batch.Flush()
		testcheck.Equal(t, name, c.want, divisionOf(usage, q))
	}
}

// The cohort has 16 and is charged 20, so some flavor has an excess.
func TestADivisionDoesNotDependOnTheOrderOfTheAmounts(t *testing.T) {
	type addition struct {
		ofB     bool
		flavors []*Flavor
		amount  int64
	}
	additions := []addition{{false, eitherFlavor, 7}, {true, eitherFlavor, 7}, {true, []*Flavor{spot}, 6}}
	want := [2]division{{Reserved: 7}, {Reserved: 5, Spot: 8}}
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		a, b := newTwoFlavorCohort(NoLimit)
		batched, oneByOne := NewFlexibleUsage(), NewFlexibleUsage()
		batch := batched.Batch()
		oneByOne.Add(cpuIn(a, eitherFlavor), 12)
		for _, i := range order {
			each := additions[i]
			choice := cpuIn(map[bool]*Queue{false: a, true: b}[each.ofB], each.flavors)
			batch.Add(choice, each.amount)
			oneByOne.Add(choice, each.amount)
		}
		batch.Flush()
		oneByOne.Add(cpuIn(a, eitherFlavor), -12)
		oneByOne.Redivide(a.Root())
		for name, usage := range map[string]FlexibleUsage{"in a batch": batched, "after Redivide": oneByOne} {
			got := [2]division{divisionOf(usage, a), divisionOf(usage, b)}
			testcheck.Equal(t, fmt.Sprint(name, ", in the order ", order), want, got)
		}
	}
}

func TestAForkLeavesItsBaseAsItIs(t *testing.T) {
	a, b := newTwoFlavorCohort(NoLimit)
	base := NewFlexibleUsage()
	base.Add(cpuIn(a, eitherFlavor), 8)
	fork := base.Fork()
	fork.Add(cpuIn(b, onlyReserved), 3)
	clone := fork.Clone()
	fork.Add(cpuIn(b, onlyReserved), 2)
	testcheck.Equal(t, "the base", division{Reserved: 8}, divisionOf(base, a))
	testcheck.Equal(t, "the fork", division{Reserved: 3, Spot: 5}, divisionOf(fork, a))
	testcheck.Equal(t, "its earlier clone", division{Reserved: 5, Spot: 3}, divisionOf(clone, a))
}
