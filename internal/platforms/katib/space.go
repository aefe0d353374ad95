package katib

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
)

// seed is fixed, so that a trial has the same parameters in every run.
const seed = 1

// Parameter is one dimension of a search space.
type Parameter struct {
	Name          string `json:"name"`
	ParameterType string `json:"parameterType"`
	FeasibleSpace struct {
		Min  text   `json:"min"`
		Max  text   `json:"max"`
		Step text   `json:"step"`
		List []text `json:"list"`
	} `json:"feasibleSpace"`
}

// text is a string that may have been written without quotes.
type text string

// UnmarshalJSON stores the content of a JSON string, and any other value as it is written.
func (t *text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = text(data)
	}
	return nil
}

// Assignment is a parameter's value in one trial.
type Assignment struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Draw returns the parameters of the trial with the given number, the same in
// every run. It fails if the search space is not valid.
func (e *Experiment) Draw(trial int) ([]Assignment, error) {
	if len(e.Spec.Parameters) == 0 && e.Spec.NasConfig == nil {
		return nil, errors.New("spec.parameters: an Experiment needs parameters or a nasConfig")
	}
	rng := rand.New(rand.NewPCG(seed, uint64(trial)))
	assignments := []Assignment{}
	for i, p := range e.Spec.Parameters {
		value, err := p.draw(rng)
		if p.Name == "" || slices.ContainsFunc(assignments, func(a Assignment) bool { return a.Name == p.Name }) {
			err = errors.New("needs a name of its own")
		}
		if err != nil {
			return nil, fmt.Errorf("spec.parameters[%d] (%s): %w", i, p.Name, err)
		}
		assignments = append(assignments, Assignment{p.Name, value})
	}
	return assignments, nil
}

// draw picks a value uniformly from the parameter's list, or from its range. In a range, the value is min plus a whole
// number of steps, except for a double that has no step.
func (p *Parameter) draw(rng *rand.Rand) (string, error) {
	space := &p.FeasibleSpace
	switch p.ParameterType {
	case "categorical", "discrete":
		if len(space.List) == 0 {
			return "", errors.New("feasibleSpace.list is empty")
		}
		return string(space.List[rng.IntN(len(space.List))]), nil
	case "int", "double":
	default:
		return "", fmt.Errorf("parameterType %q is not int, double, categorical or discrete", p.ParameterType)
	}

	low, lowErr := p.number("min", space.Min)
	high, highErr := p.number("max", space.Max)
	if err := errors.Join(lowErr, highErr); err != nil {
		return "", err
	}
	if low > high {
		return "", fmt.Errorf("feasibleSpace.min %s is above max %s", space.Min, space.Max)
	}
	if space.Step == "" && p.ParameterType == "double" {
		return strconv.FormatFloat(low+rng.Float64()*(high-low), 'g', -1, 64), nil
	}
	step, err := p.number("step", cmp.Or(space.Step, "1"))
	if err != nil || step <= 0 {
		return "", fmt.Errorf("feasibleSpace.step %q is not a positive %s", space.Step, p.ParameterType)
	}
	value := low + step*math.Floor(rng.Float64()*(math.Floor((high-low)/step)+1))
	return strconv.FormatFloat(min(value, high), 'f', -1, 64), nil
}

// number parses a field of the feasible space. It must be finite, and whole if the parameter is an int.
func (p *Parameter) number(field string, value text) (float64, error) {
	n, err := strconv.ParseFloat(string(value), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) || (p.ParameterType == "int" && n != math.Trunc(n)) {
		return 0, fmt.Errorf("feasibleSpace.%s %q is not a valid %s", field, value, p.ParameterType)
	}
	return n, nil
}
