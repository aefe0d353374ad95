package loop

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
)

// option is a way to grow.
type option struct {
	group *group
	nodes int
	// waste is the share of the new nodes that would stay unused.
	waste float64
}

func (l *Loop) scaleUp(ctx context.Context, v *view, groups []*group) (bool, error) {
	waiting := v.placeOnPresentAndComing(groups)
	var best option
	for _, g := range groups {
		if time.Now().Before(l.backedOff[g.GetId()]) {
			continue
		}
		if short := int(g.GetMinSize()) - g.target; short > 0 && l.settings.EnforceMinSize {
			best = option{group: g, nodes: short}
			break
		}
		if o := v.estimate(g, waiting); o.nodes > 0 && (best.group == nil || o.waste < best.waste) {
			best = o
		}
	}
	if best.group == nil {
		return false, nil
	}
	id := best.group.GetId()
	if _, err := l.provider.NodeGroupIncreaseSize(ctx, &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: int32(best.nodes)}); err != nil {
		l.backOff(id, "a scale-up was refused")
		return false, err
	}
	l.lastAdd = time.Now()
	return true, nil
}

// placeOnPresentAndComing returns the pending pods that need yet another node.
func (v *view) placeOnPresentAndComing(groups []*group) (waiting []*item) {
	if len(v.pending) == 0 {
		return nil
	}
	room := shelf{bins: slices.Clone(v.open)}
	for _, g := range groups {
		fresh := v.fresh(g)
		for range g.target - len(g.ready) - len(g.lost) {
			room.bins = append(room.bins, fresh.clone())
		}
	}
	for _, it := range v.pending {
		if b := room.find(it); b != nil {
			b.add(it)
		} else {
			waiting = append(waiting, it)
		}
	}
	return waiting
}

func (v *view) estimate(g *group, waiting []*item) option {
	headroom := int(g.GetMaxSize()) - g.target
	if headroom <= 0 || len(waiting) == 0 {
		return option{}
	}
	fresh := v.fresh(g)
	var added shelf
	for _, it := range waiting {
		b := added.find(it)
		if b == nil && len(added.bins) < headroom && fresh.fits(it) {
			b = fresh.clone()
			added.bins = append(added.bins, b)
		}
		if b != nil {
			b.add(it)
		}
	}
	o := option{group: g, nodes: len(added.bins)}
	for _, b := range added.bins {
		for name, size := range fresh.free {
			// Every resource counts, so that idle GPUs tell against a group.
			if size > 0 && name != corev1.ResourcePods && name != corev1.ResourceEphemeralStorage {
				o.waste += float64(b.free[name]) / float64(size) / float64(o.nodes)
			}
		}
	}
	return o
}
