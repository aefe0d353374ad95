package fleet

import (
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// statesOf returns the state of each instance of the fleet's first group, by name.
func statesOf(f *Fleet) map[string]nodegroup.State {
	states := map[string]nodegroup.State{}
	for _, instance := range f.Groups()[0].Instances {
		states[instance.Name] = instance.State
	}
	return states
}

func TestSyncAddsTheLedgersOpenWorkToTheInstances(t *testing.T) {
	group := fake.Group("g", "a")
	current := ledger.Grant{Group: "g", Names: []string{"g-1"}, Digest: ledger.DigestOf(group)}
	type states = map[string]nodegroup.State
	for name, c := range map[string]struct {
		versions []ledger.Ledger
		want     states
	}{
		"an open grant is being created": {
			[]ledger.Ledger{{Grants: []ledger.Grant{current}}}, states{"g-1": nodegroup.Creating},
		},
		"it stays expected after it has left the ledger": {
			[]ledger.Ledger{{Grants: []ledger.Grant{current}}, {}}, states{"g-1": nodegroup.Creating},
		},
		"a grant without a digest counts": {
			[]ledger.Ledger{{Grants: []ledger.Grant{{Group: "g", Names: []string{"g-1"}}}}},
			states{"g-1": nodegroup.Creating},
		},
		"a grant for another configuration does not": {
			[]ledger.Ledger{{Grants: []ledger.Grant{
				{Group: "g", Names: []string{"g-1"}, Digest: ledger.DigestOf(fake.Group("g", "b"))},
			}}}, states{},
		},
		"an open removal is being deleted": {
			[]ledger.Ledger{{Grants: []ledger.Grant{current}}, {Removals: []ledger.Removal{{Group: "g", Name: "g-1"}}}},
			states{"g-1": nodegroup.Deleting},
		},
		"a finished removal is gone": {
			[]ledger.Ledger{{Removals: []ledger.Removal{{Group: "g", Name: "g-1", Done: time.Unix(1, 0)}}}}, states{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := fake.New()
			f := New([]*nodegroup.Spec{group}, cluster.Backends(), cluster.Clock)
			for i := range c.versions {
				f.Sync(&c.versions[i])
			}
			testcheck.Equal(t, "instances", c.want, statesOf(f))
		})
	}
}

func TestFreshGroupsFindsNodesThatTheCacheLacksAndForgetsDeletedOnes(t *testing.T) {
	cluster, group := fake.New(), fake.Group("g", "a")
	f := New([]*nodegroup.Spec{group}, cluster.Backends(), cluster.Clock)
	f.Sync(&ledger.Ledger{Grants: []ledger.Grant{{Group: "g", Names: []string{"g-deleted"}}}})
	f.Sync(&ledger.Ledger{})
	cluster.Lag(true)
	cluster.SetNode(group.Template("g-uncached"))
	_, err := f.FreshGroups(t.Context(), []string{"g"}, nil)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "instances", map[string]nodegroup.State{"g-uncached": nodegroup.Creating}, statesOf(f))
}

func TestAGrantIsDueOnceItsNodesHaveBooted(t *testing.T) {
	cluster, group := fake.New(), fake.Group("g", "a")
	group.BootTime = time.Minute
	f := New([]*nodegroup.Spec{group}, cluster.Backends(), cluster.Clock)
	var l ledger.Ledger
	f.RecordGrant(&l, group, &quotaguard.Approval{Nodes: []string{"g-1"}})
	f.Sync(&l)

	cluster.Clock.Step(time.Minute - Period/4)
	testcheck.Equal(t, "due before its boot time", false, f.isDue(l.Grants[0]))
	testcheck.Equal(t, "the time to the next pass", Period/4, f.untilDue(Period))
	cluster.Clock.Step(Period / 4)
	testcheck.Equal(t, "due at its boot time", true, f.isDue(l.Grants[0]))
}

func TestRecordRemovalsCancelsANodeThatHasYetToBeCreated(t *testing.T) {
	l := ledger.Ledger{Grants: []ledger.Grant{{Group: "g", Names: []string{"g-1", "g-2"}}}}
	instances := []nodegroup.Instance{{Name: "g-1", NodeName: "g-1"}, {Name: "g-0", NodeName: "g-0-abc"}}
	testcheck.NoError(t, RecordRemovals(&l, fake.Group("g", ""), instances))
	testcheck.Equal(t, "the names still to create", []string{"g-2"}, l.Grants[0].Names)
	want := []ledger.Removal{{Group: "g", Name: "g-1"}, {Group: "g", Name: "g-0", Node: "g-0-abc"}}
	testcheck.Equal(t, "removals", want, l.Removals)
}
