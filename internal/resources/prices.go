package resources

import (
	"cmp"
)

// Prices holds the size and the hourly price of one node of each group, by the group's name.
type Prices map[string]PricedNode

// PricedNode is a kind of node, and what one costs in an hour.
type PricedNode struct {
	*NodeSize
	Price float64
}

// OfPod returns what a pod costs in an hour: its largest share of a node times that node's price, in the group where
// this is cheapest. It returns 0 if no group with a price has a node that is large enough.
func (p Prices) OfPod(requests Amounts) (cheapest float64) {
	for _, node := range p {
		fits := true
		for name, amount := range requests {
			fits = fits && amount <= node.Allocatable[name]
		}
		if price := node.Price * node.LargestShare(requests); fits && price > 0 {
			cheapest = min(cmp.Or(cheapest, price), price)
		}
	}
	return cheapest
}
