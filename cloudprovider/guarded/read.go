package guarded

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

// maxTargetSize keeps a provider's wrong answer from exhausting memory.
const maxTargetSize = 100_000

// observation is what a provider has said of one group.
type observation struct {
	minSize, maxSize, target int
	instances                []Instance
	template                 shape
	isZeroOrMax              bool
	// descriptions counts how often the template and the options have been read.
	descriptions int
	// err is set if the group could not be read. The other fields are then those of the last read that worked.
	err error
}

// depth is how much of a group to read.
type depth int

const (
	// skip reads nothing.
	skip depth = iota
	// sizes reads the target size and the instances. That is all that a scale-up reads of a known group: with parallel
	// scale-ups, the kwok provider may be changing its template meanwhile.
	sizes
	// everything also reads the template and the options.
	everything
)

// observeAll lists the provider's groups, and reads each as deeply as depthOf says. last gives a group's previous
// observation, which supplies what is not read. The result has every listed group, in the provider's order.
func (c *Config) observeAll(
	ctx context.Context, depthOf func(id string) depth, last func(id string) observation,
) (ids []string, seen []observation, err error) {
	groups, err := c.Upstream.Groups(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot list the upstream provider's groups: %w", err)
	}
	seen = make([]observation, len(groups))
	var toSize, toDescribe []int
	for i, group := range groups {
		id := group.ID()
		ids = append(ids, id)
		seen[i] = last(id)
		d := depthOf(id)
		if d >= sizes {
			toSize = append(toSize, i)
		}
		if d == everything {
			toDescribe = append(toDescribe, i)
		}
	}
	// The sizes come first, since the last template will do if the time runs out. Such a group is then first next time.
	c.forEach(toSize, func(i int) { seen[i].update(ctx, groups[i]) })
	slices.SortStableFunc(toDescribe, func(a, b int) int { return seen[a].descriptions - seen[b].descriptions })
	c.forEach(toDescribe, func(i int) { seen[i].describe(ctx, groups[i]) })
	return ids, seen, nil
}

// forEach calls read for some indexes, as many at a time as the provider allows.
func (c *Config) forEach(indexes []int, read func(int)) {
	var readers errgroup.Group
	readers.SetLimit(max(c.Parallelism, 1))
	for _, i := range indexes {
		readers.Go(func() error {
			read(i)
			return nil
		})
	}
	_ = readers.Wait() // none of them fails
}

// update reads a group's sizes again.
func (o *observation) update(ctx context.Context, group Group) {
	o.minSize, o.maxSize = group.Bounds(ctx)
	o.err = o.updateSizes(ctx, group)
	if o.err != nil {
		o.err = fmt.Errorf("cannot read group %s of the upstream provider: %w", group.ID(), o.err)
	}
}

// describe reads a group's options and its template again. After an error the last ones stand. The template of a
// group whose options have never been read is left unknown.
func (o *observation) describe(ctx context.Context, group Group) {
	isZeroOrMax, err := group.IsZeroOrMax(ctx)
	if err == nil {
		o.isZeroOrMax = isZeroOrMax
	} else if o.descriptions == 0 {
		return
	}
	if template, err := group.Template(ctx); err == nil {
		o.template = shapeOf(template.Node, template.Slices)
	}
	if ctx.Err() == nil {
		o.descriptions++
	}
}

func (o *observation) updateSizes(ctx context.Context, group Group) error {
	target, err := group.TargetSize(ctx)
	if err != nil {
		return err
	}
	if target < 0 || target > maxTargetSize {
		return fmt.Errorf("its target size of %d is not between 0 and %d", target, maxTargetSize)
	}
	instances, err := group.Instances(ctx)
	if err != nil {
		return err
	}
	o.target = target
	o.instances = instances
	return nil
}
