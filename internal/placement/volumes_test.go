package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

const csiDriver = "disk.example.org"

func mounts(source corev1.VolumeSource) podOption {
	return func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: source}} }
}

func mountsClaim(name string) podOption {
	claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
	return mounts(corev1.VolumeSource{PersistentVolumeClaim: claim})
}

// attaches limits the number of volumes that a node can attach.
func attaches(limit int32) nodeOption {
	driver := storagev1.CSINodeDriver{Name: csiDriver, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}}
	return func(n *placement.Node) {
		n.CSINode = &storagev1.CSINode{Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}}}
	}
}

// volumeClaim returns a claim of the class "disks" that has no volume yet.
func volumeClaim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new("disks"),
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:        corev1.VolumeResourceRequirements{Requests: oneGiB()},
		},
	}
}

func oneGiB() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
}

// volumeInA returns an unbound volume that only nodes in zone a can reach.
func volumeInA(name string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: "disks",
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Capacity:         oneGiB(),
			NodeAffinity:     &corev1.VolumeNodeAffinity{Required: nodesWith(zoneKey, "a")},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: name},
			},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
	}
}

// boundInA returns a claim for each name, bound to a volume in zone a.
func boundInA(names ...string) (objects placement.Objects) {
	for _, name := range names {
		claim := volumeClaim(name)
		claim.Spec.VolumeName = name
		claim.Status.Phase = corev1.ClaimBound
		objects.Claims = append(objects.Claims, claim)

		volume := volumeInA(name)
		volume.Status.Phase = corev1.VolumeBound
		objects.Volumes = append(objects.Volumes, volume)
	}
	return objects
}

// waitingForConsumer returns the unbound claim "data", whose class binds it once its pod has a node.
func waitingForConsumer(provisioner string) placement.Objects {
	return placement.Objects{
		Claims: []*corev1.PersistentVolumeClaim{volumeClaim("data")},
		StorageClasses: []*storagev1.StorageClass{{
			ObjectMeta:        metav1.ObjectMeta{Name: "disks"},
			Provisioner:       provisioner,
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}},
	}
}

func TestBoundVolumes(t *testing.T) {
	inA := node("new", zone("a"))
	inB := node("new", zone("b"))
	web := pod("web", mountsClaim("data"))
	wrongZone := rejected("didn't match PersistentVolume's node affinity")

	fromManifest := boundInA("data")
	fromManifest.Claims[0].Status.Phase = ""

	unknownVolume := boundInA("data")
	unknownVolume.Volumes = nil

	zoneLabel := boundInA("data")
	zoneLabel.Volumes[0].Spec.NodeAffinity = nil
	zoneLabel.Volumes[0].Labels = map[string]string{zoneKey: "a"}

	singlePod := boundInA("data")
	singlePod.Claims[0].Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	singlePodInUse := singlePod
	singlePodInUse.Nodes = nodes{node("n0", zone("a"), running(pod("db", mountsClaim("data"))))}

	runFitCases(t, []fitCase{
		{name: "the volume's zone", objects: boundInA("data"), template: inA, pod: web},
		{name: "another zone", objects: boundInA("data"), template: inB, pod: web, want: wrongZone},
		{name: "a volumeName binds without a status", objects: fromManifest, template: inB, pod: web, want: wrongZone},
		{name: "an unknown volume constrains nothing", objects: unknownVolume, template: inB, pod: web},
		{
			name:    "a volume with only a zone label",
			objects: zoneLabel, template: inB, pod: web, want: rejected("had no available volume zone"),
		},
		{
			name:    "an ephemeral volume uses its generated claim",
			objects: boundInA("web-scratch"), template: inB,
			pod:  pod("web", mounts(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}})),
			want: wrongZone,
		},
		{name: "a free ReadWriteOncePod claim", objects: singlePod, template: inA, pod: web},
		{
			name:    "a ReadWriteOncePod claim in use",
			objects: singlePodInUse, template: inA, pod: web,
			want: rejected("unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode " +
				"already in-use by another pod"),
		},
	})
}

func TestUnboundClaims(t *testing.T) {
	inA := node("new", zone("a"))
	inB := node("new", zone("b"))
	web := pod("web", mountsClaim("data"))
	noVolume := rejected("didn't find available persistent volumes to bind")

	provisionedInA := waitingForConsumer(csiDriver)
	provisionedInA.StorageClasses[0].AllowedTopologies = []corev1.TopologySelectorTerm{
		{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: zoneKey, Values: []string{"a"}}}},
	}

	immediate := waitingForConsumer(csiDriver)
	immediate.StorageClasses[0].VolumeBindingMode = nil

	noneKnown := waitingForConsumer("kubernetes.io/no-provisioner")
	staticInA := noneKnown
	staticInA.Volumes = []*corev1.PersistentVolume{volumeInA("local")}

	runFitCases(t, []fitCase{
		{name: "a zone that the class allows", objects: provisionedInA, template: inA, pod: web},
		{name: "a zone that the class forbids", objects: provisionedInA, template: inB, pod: web, want: noVolume},
		{name: "the zone of a static volume", objects: staticInA, template: inA, pod: web},
		{name: "a zone without a static volume", objects: staticInA, template: inB, pod: web, want: noVolume},
		{name: "no static volumes are known", objects: noneKnown, template: inB, pod: web},
		{
			name:    "a class binds immediately by default",
			objects: immediate, template: inA, pod: web,
			want: rejected("pod has unbound immediate PersistentVolumeClaims"),
		},
		{name: "a missing claim", template: inA, pod: web, want: rejected(`persistentvolumeclaim "data" not found`)},
		{
			name:    "a missing claim that counts as bound",
			objects: placement.Objects{MissingClaimsAreBound: true}, template: inA, pod: web,
		},
	})
}

func TestVolumesOnSeveralNodes(t *testing.T) {
	threeClaims := pods{pod("web", mountsClaim("x")), pod("web", mountsClaim("y")), pod("web", mountsClaim("z"))}
	runEstimateCases(t, []estimateCase{{
		name:    "the attach limit of new nodes",
		objects: boundInA("x", "y", "z"), template: node("new", zone("a"), attaches(2)), pods: threeClaims,
		want: assignment{0, 0, 1},
	}})

	limited := boundInA("x", "y", "z")
	limited.Nodes = nodes{node("n0", zone("a"), attaches(1)), node("n1", zone("a"))}

	template := node("new")
	selected := waitingForConsumer(csiDriver)
	selected.Claims[0].Annotations = map[string]string{"volume.kubernetes.io/selected-node": "n1"}
	selected.Templates = nodes{template}
	selected.Nodes = nodes{template.StartingCopy("n0", nil), template.StartingCopy("n1", nil)}

	inlineDisk := mounts(corev1.VolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: "pd"}})

	runPackCases(t, []packCase{
		{name: "only a CSINode limits attachments", objects: limited, pods: threeClaims, want: assignment{0, 1, 1}},
		{
			name:    "a claim waits for the starting node that was selected for it",
			objects: selected, pods: pods{pod("web", mountsClaim("data"))}, want: assignment{1},
		},
		{
			name:    "two writers of an inline disk cannot share a node",
			objects: withNodes(node("n0"), node("n1")), pods: replicas(2, "web", inlineDisk), want: assignment{0, 1},
		},
	})
}

func TestClaimError(t *testing.T) {
	objects := boundInA("data")
	objects.Devices = deviceIndex()
	for name, c := range map[string]struct {
		pod  *placement.Pod
		want string
	}{
		"a plain pod":              {pod("web"), ""},
		"a pod without claims":     {pod("web", hostPort(80)), ""},
		"a bound volume claim":     {pod("web", mountsClaim("data")), ""},
		"a missing volume claim":   {pod("web", mountsClaim("gone")), `persistentvolumeclaim "gone" not found`},
		"a missing resource claim": {pod("web", usesClaim("gone")), "its ResourceClaim gone does not exist"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := placement.NewCluster(objects, pods{c.pod})
			testcheck.Equal(t, "ClaimError", c.want, cluster.ClaimError(cluster.Pending[0]))
		})
	}
}
