package auditor

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// kueueRules is the section resources of Kueue's Configuration.
type kueueRules struct {
	ExcludeResourcePrefixes []string
	Transformations         []struct {
		Input, MultiplyBy corev1.ResourceName
		Strategy          string
		Outputs           corev1.ResourceList
	}
}

// kueueRulesIn reads the rules from a Configuration's JSON. It returns nil if there are none.
func kueueRulesIn(data []byte) *kueueRules {
	var file struct{ Resources *kueueRules }
	if json.Unmarshal(data, &file) != nil {
		return nil
	}
	return file.Resources
}

// charge returns what a ClusterQueue is charged for one pod or one node of some size. With nil rules, that is the size.
func (r *kueueRules) charge(size amounts) amounts {
	if r == nil {
		return size
	}
	counted := amounts{}
	for name, amount := range size {
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(string(name), prefix) }
		if name == corev1.ResourcePods || !slices.ContainsFunc(r.ExcludeResourcePrefixes, hasPrefix) {
			counted[name] = amount
		}
	}
	charged := amounts{}
	charged.add(counted, 1)
	outputs := map[corev1.ResourceName]*big.Rat{}
	for _, t := range r.Transformations {
		if counted[t.Input] == 0 || t.Input == corev1.ResourcePods {
			continue
		}
		if t.Strategy == "Replace" {
			delete(charged, t.Input)
		}
		units := big.NewRat(counted[t.Input], amountPerUnit(t.Input))
		if by := counted[t.MultiplyBy]; by > 0 {
			units.Mul(units, big.NewRat(by, amountPerUnit(t.MultiplyBy)))
		}
		for name, quantity := range t.Outputs {
			if outputs[name] == nil {
				outputs[name] = new(big.Rat)
			}
			part, _ := new(big.Rat).SetString(quantity.AsDec().String()) // a decimal is always a fraction
			outputs[name].Add(outputs[name], part.Mul(part, units))
		}
	}
	for name, total := range outputs {
		if total.Sign() > 0 && name != corev1.ResourcePods {
			charged[name] = plus(charged[name], roundedUp(total.Mul(total, big.NewRat(amountPerUnit(name), 1))))
		}
	}
	return charged
}

// amountPerUnit returns the amount that stands for a quantity of 1.
func amountPerUnit(name corev1.ResourceName) int64 {
	if name == corev1.ResourceCPU {
		return 1000
	}
	return 1
}

// roundedUp converts a positive fraction to an amount of at most maxAmount.
func roundedUp(value *big.Rat) int64 {
	if value.Cmp(big.NewRat(maxAmount, 1)) >= 0 {
		return maxAmount
	}
	whole := new(big.Int).Quo(value.Num(), value.Denom()).Int64()
	if value.IsInt() {
		return whole
	}
	return whole + 1
}
