package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quotamark/quotamark/internal/display"
)

// junitSuite is the testsuite element of junit.xml.
type junitSuite struct {
	XMLName  xml.Name `xml:"testsuite"`
	Name     string   `xml:"name,attr"`
	Tests    int      `xml:"tests,attr"`
	Failures int      `xml:"failures,attr"`
	Time     float64  `xml:"time,attr"`
	// Properties is a pointer so that an empty element is left out.
	Properties *[]junitProperty `xml:"properties>property"`
	Cases      []junitCase      `xml:"testcase"`
}

// junitProperty is a property element.
type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

// junitCase is a testcase element. It has passed if it has neither Failure nor Skipped.
type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Time    float64       `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Skipped *junitFailure `xml:"skipped"`
}

// junitFailure is a failure or a skipped element.
type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// add appends a test case, which has passed if failure is empty.
func (s *junitSuite) add(class, name string, seconds float64, failure string) {
	c := junitCase{Class: class, Name: name, Time: seconds}
	s.Tests++
	if failure != "" {
		first, _, _ := strings.Cut(failure, "\n")
		c.Failure = &junitFailure{first, failure}
		s.Failures++
	}
	s.Cases = append(s.Cases, c)
}

// unless returns the failure of a case, which is empty if it has passed.
func unless(passed bool, failure string) string {
	if passed {
		return ""
	}
	return cmp.Or(failure, "failed")
}

// junit returns junit.xml, with a case for each step that was begun, for each goal, and for the auditor. If something
// was not simulated, it adds a skipped case.
func (r *Report) junit() ([]byte, error) {
	suite := junitSuite{Name: r.Scenario, Time: r.Seconds}
	for i, step := range r.Steps {
		suite.add("steps", fmt.Sprintf("%d: %s", i+1, step.Name), step.Seconds, unless(step.Passed, r.Failure))
	}
	for _, goal := range r.Goals {
		suite.add("goals", goal.Bound(), 0, unless(goal.Met, goal.String()))
	}
	suite.add("run", "the auditor finds no violation", 0, strings.Join(r.violations(), "\n"))
	if !r.Passed && suite.Failures == 0 {
		suite.add("run", "the run passes", 0, unless(false, r.Failure))
	}
	if len(r.Unplayed) > 0 {
		suite.add("run", "everything is simulated", 0, "")
		suite.Cases[len(suite.Cases)-1].Skipped = &junitFailure{Message: "INCOMPLETE: " + display.ByKind(r.Unplayed)}
	}
	if properties := r.Stats().junitProperties(); len(properties) > 0 {
		suite.Properties = &properties
	}
	return suite.marshal()
}

// junitProperties returns the version and the measured figures, named as in report.json.
func (s AutoscalerStats) junitProperties() (properties []junitProperty) {
	const prefix = "autoscalerStats."
	if s.Version != "" {
		properties = append(properties, junitProperty{prefix + "version", s.Version})
	}
	for _, statistic := range s.Statistics() {
		value := strconv.FormatFloat(statistic.Value, 'f', -1, 64)
		properties = append(properties, junitProperty{prefix + statistic.Field, value})
	}
	return properties
}

// JUnit returns the judgement as JUnit XML, with a case for the new run and one for each figure.
func (j *Judgement) JUnit(scenario string) ([]byte, error) {
	suite := junitSuite{Name: scenario}
	suite.add("compare", "the new run gets as far as the base", 0, j.Failure)
	for _, check := range j.Checks {
		suite.add("compare", check.Name, 0, unless(check.Passed, check.String()))
	}
	return suite.marshal()
}

// marshal returns an XML document that holds the suite.
func (s *junitSuite) marshal() ([]byte, error) {
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   *junitSuite
	}{Suite: s}, "", "  ")
	return slices.Concat([]byte(xml.Header), data, []byte("\n")), err
}
