package offline

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/quotaguard"
)

// Cluster is the cluster that some manifests or a dump describe, at the moment after they have been applied.
type Cluster struct {
	Snapshot quotaguard.Snapshot
	// NotCreated lists the pods that the snapshot lacks, because Kueue holds them or their claims are refused.
	NotCreated []display.Waiting
	Diagnostics
}

// Diagnostics is what a user should know about the files.
type Diagnostics struct {
	// BadInput holds warnings about mistakes, and Notes those about what may be as intended.
	BadInput, Notes []string
	// Skipped counts the objects of each kind that is not read.
	Skipped map[string]int
	// Unplayed counts what could change the answer and is not simulated.
	Unplayed support.Tally
}

func (d *Diagnostics) warnf(format string, args ...any) {
	d.BadInput = append(d.BadInput, fmt.Sprintf(format, args...))
}

func (d *Diagnostics) notef(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// target is the column of the support table that holds for Load.
var target = support.Target{Engine: support.Plan}

// Load reads files and does to their objects what a cluster would: controllers expand them, admission changes or
// refuses the pods, and Kueue admits what fits. No pod is scheduled. now dates the pods that have no creation time.
func Load(config *builder.Config, reader manifest.Reader, paths []string, now time.Time) (*Cluster, error) {
	if err := config.RequireSimulated("plan -f"); err != nil {
		return nil, err
	}
	c := &Cluster{Diagnostics: Diagnostics{Skipped: map[string]int{}}}
	files, err := readFiles(config, reader, paths, &c.Diagnostics)
	if err != nil {
		return nil, err
	}
	policy := NewPolicy(config, files.policyObjects())
	c.BadInput = append(c.BadInput, policy.Warnings...)
	c.Snapshot = newSnapshot(config, policy, files, now)
	s := &c.Snapshot

	for i := range s.Quotas {
		c.Unplayed.Add(target.Quota(s.Quotas[i].String(), s.Quotas[i].Spec.Hard, len(s.Claims) > 0)...)
	}
	checkRequestFlags(s, &c.Diagnostics)
	resizeAddonTargets(files, &c.Diagnostics)
	admitDaemonSets(policy.Admission, s.DaemonSets)

	creator := &podCreator{snapshot: s, policy: policy, claims: admitClaims(s, &c.Diagnostics), report: &c.Diagnostics}
	if err := creator.create(&files.pods); err != nil {
		return nil, err
	}
	c.NotCreated = creator.notCreated
	checkSelectors(s, files.declaredNamespaces, &c.Diagnostics)
	return c, nil
}

// newSnapshot returns a snapshot with all of the files but the pods that are yet to be admitted.
func newSnapshot(config *builder.Config, policy *Policy, files *fileContents, now time.Time) quotaguard.Snapshot {
	s := policy.Snapshot()
	s.Now = now
	s.Unguarded = config.Unguarded
	s.Enforcement = config.Enforcement()
	s.AutoscalerFlags = config.AutoscalerFlags
	s.Groups = files.nodes.groups()
	s.Nodes = files.nodes.all
	s.CSINodes = files.csiNodes
	s.DaemonSets = files.daemonSets
	s.Pods = files.pods.existing
	s.FinishedPods = files.pods.finished
	s.Requests = files.requests
	s.Devices.Claims = files.devices.Claims
	s.Devices.Templates = files.devices.Templates
	s.Devices.Slices = files.devices.Slices
	s.Devices.DeviceClasses = withDriverClasses(s.Devices.DeviceClasses, s.Groups)
	return s
}

// withDriverClasses adds the DeviceClass that each group's DRA driver installs, unless the files have it.
func withDriverClasses(classes []*resourceapi.DeviceClass, groups []quotaguard.Group) []*resourceapi.DeviceClass {
	for _, group := range groups {
		driver := group.Devices.Driver
		isDriversClass := func(class *resourceapi.DeviceClass) bool { return class.Name == driver }
		if driver != "" && !slices.ContainsFunc(classes, isDriversClass) {
			classes = append(classes, dra.DefaultClass(driver))
		}
	}
	return classes
}

// admitDaemonSets replaces each template by its pod after admission. Cluster-autoscaler leaves room for a
// DaemonSet's pod even if it would be refused, so the verdict is ignored.
func admitDaemonSets(chain *admission.Chain, daemonSets []*appsv1.DaemonSet) {
	for _, daemonSet := range daemonSets {
		template := &daemonSet.Spec.Template
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace = daemonSet.Namespace
		chain.Admit(pod)
		template.Spec = pod.Spec
	}
}
