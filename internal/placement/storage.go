package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	volumehelper "k8s.io/component-helpers/storage/volume"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// storage fills the stores that the volume plugins read, with only the objects that they will ask for. It completes
// objects from manifests as the cluster would, and makes sure that an unknown volume constrains nothing.
type storage struct {
	objects *Objects
	claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes map[string]*corev1.PersistentVolume
	classes map[string]*storagev1.StorageClass

	// claimStore and the other two stores back the plugins' listers. Errors from Add are ignored, because it fails only
	// for an object without metadata.
	claimStore, volumeStore, csiNodeStore cache.Store

	// pods caches the results of load.
	pods map[*Pod]*corev1.Pod
	// selectedNodes holds the nodes that the scheduler has picked for a claim.
	selectedNodes sets.Set[string]
	// usedClaims holds the claims that bound pods use. IsPVCUsedByPods fills it on first use.
	usedClaims sets.Set[string]
}

// newStorage loads the storage classes, the unbound volumes and the pending pods' claims into the plugins' stores. It
// loads nothing if no pending pod has a volume.
func newStorage(c *constraints) *storage {
	factory := c.plugins.handle.informers
	s := &storage{
		objects:       &c.cluster.objects,
		claims:        map[types.NamespacedName]*corev1.PersistentVolumeClaim{},
		volumes:       map[string]*corev1.PersistentVolume{},
		classes:       map[string]*storagev1.StorageClass{},
		claimStore:    factory.Core().V1().PersistentVolumeClaims().Informer().GetStore(),
		volumeStore:   factory.Core().V1().PersistentVolumes().Informer().GetStore(),
		csiNodeStore:  factory.Storage().V1().CSINodes().Informer().GetStore(),
		pods:          map[*Pod]*corev1.Pod{},
		selectedNodes: sets.New[string](),
	}
	if !slices.ContainsFunc(c.cluster.Pending, func(pod *PendingPod) bool { return len(pod.volumes) > 0 }) {
		return s
	}
	for _, claim := range s.objects.Claims {
		s.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	for _, volume := range s.objects.Volumes {
		s.volumes[volume.Name] = volume
		if volume.Status.Phase != corev1.VolumeBound {
			s.addUnbound(volume.DeepCopy())
		}
	}
	for _, class := range s.objects.StorageClasses {
		class = class.DeepCopy()
		storagedefaults.SetDefaults_StorageClass(class)
		s.classes[class.Name] = class
		_ = factory.Storage().V1().StorageClasses().Informer().GetStore().Add(class)
	}
	for _, pod := range c.cluster.Pending {
		if len(pod.volumes) > 0 {
			s.load(pod.Pod)
		}
	}
	return s
}

// addUnbound stores a volume that a claim could bind to. It changes the volume, to fill in defaults and the phase.
func (s *storage) addUnbound(volume *corev1.PersistentVolume) {
	coredefaults.SetDefaults_PersistentVolume(volume)
	if volume.Status.Phase == "" {
		volume.Status.Phase = corev1.VolumeAvailable
	}
	_ = s.volumeStore.Add(volume)
}

// load puts a pod's claims in the stores, and returns an API pod with only the volumes that constrain it.
func (s *storage) load(pod *Pod) *corev1.Pod {
	if loaded := s.pods[pod]; loaded != nil {
		return loaded
	}
	loaded := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace}}
	for _, volume := range pod.volumes {
		if source := volume.PersistentVolumeClaim; source == nil || s.loadClaim(pod.Namespace, source.ClaimName) {
			loaded.Spec.Volumes = append(loaded.Spec.Volumes, volume)
		}
	}
	s.pods[pod] = loaded
	return loaded
}

// loadClaim puts a claim in the store, and reports whether it constrains its pod. A missing claim does, so that the
// plugins reject the pod, unless MissingClaimsAreBound is set.
func (s *storage) loadClaim(namespace, name string) bool {
	claim := s.claims[types.NamespacedName{Namespace: namespace, Name: name}]
	switch {
	case claim == nil:
		return !s.objects.MissingClaimsAreBound
	case claim.Status.Phase == corev1.ClaimBound || (claim.Status.Phase == "" && claim.Spec.VolumeName != ""):
		s.addBound(claim)
		return true
	case s.awaitsUnknownVolume(claim):
		return false
	}
	if node := claim.Annotations[volumehelper.AnnSelectedNode]; node != "" {
		s.selectedNodes.Insert(node)
	}
	_ = s.claimStore.Add(claim)
	return true
}

// addBound stores a bound claim and its volume, and marks the binding as complete. If the volume is not known, it
// substitutes one that any node can use.
func (s *storage) addBound(claim *corev1.PersistentVolumeClaim) {
	volume := s.volumes[claim.Spec.VolumeName]
	if volume == nil {
		volume = &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Namespace + "." + claim.Name}}
	}
	if claim.Spec.VolumeName != volume.Name || !metav1.HasAnnotation(claim.ObjectMeta, volumehelper.AnnBindCompleted) {
		claim = claim.DeepCopy()
		claim.Spec.VolumeName = volume.Name
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelper.AnnBindCompleted, "yes")
	}
	_ = s.claimStore.Add(claim)
	_ = s.volumeStore.Add(volume)
}

// awaitsUnknownVolume reports whether a claim waits for a statically provisioned volume while no volumes are known at
// all. They may merely be unreadable, so such a claim must not block its pod.
func (s *storage) awaitsUnknownVolume(claim *corev1.PersistentVolumeClaim) bool {
	class := s.classes[volumehelper.GetPersistentVolumeClaimClass(claim)]
	return len(s.volumes) == 0 && class != nil && claim.Spec.VolumeName == "" &&
		*class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer &&
		(class.Provisioner == "" || class.Provisioner == volumehelper.NotSupportedProvisioner)
}

// registerCSINodeIfLimited stores a node's CSINode under the node's name if it has volume attach limits, and reports
// whether it has.
func (s *storage) registerCSINodeIfLimited(node *Node) bool {
	isLimited := func(driver storagev1.CSINodeDriver) bool { return driver.Allocatable != nil }
	if node.CSINode == nil || !slices.ContainsFunc(node.CSINode.Spec.Drivers, isLimited) {
		return false
	}
	// Simulations use the same names for their new nodes, so this is done each time.
	named := *node.CSINode
	named.Name = node.name
	if node.template == nil {
		named.Name = node.Object.Name
	}
	_ = s.csiNodeStore.Add(&named)
	return true
}

// topologyKeys returns the node labels that the pending pods' volumes can depend on.
func (s *storage) topologyKeys() sets.Set[string] {
	keys := sets.New[string]()
	if len(s.pods) == 0 {
		return keys
	}
	keys.Insert(corev1.LabelTopologyZone, corev1.LabelTopologyRegion)
	keys.Insert(corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion)
	for _, object := range s.volumeStore.List() {
		affinity := object.(*corev1.PersistentVolume).Spec.NodeAffinity
		if affinity == nil || affinity.Required == nil {
			continue
		}
		for _, term := range affinity.Required.NodeSelectorTerms {
			for _, expression := range term.MatchExpressions {
				keys.Insert(expression.Key)
			}
		}
	}
	for _, class := range s.classes {
		for _, term := range class.AllowedTopologies {
			for _, expression := range term.MatchLabelExpressions {
				keys.Insert(expression.Key)
			}
		}
	}
	return keys
}

// IsPVCUsedByPods reports whether a bound pod uses the claim with the given namespace/name key. It implements
// fwk.StorageInfoLister, through which the plugins learn that a ReadWriteOncePod claim is taken.
func (s *storage) IsPVCUsedByPods(key string) bool {
	if s.usedClaims == nil {
		s.usedClaims = sets.New[string]()
		for _, node := range s.objects.Nodes {
			for _, pod := range node.Pods.All() {
				for _, volume := range pod.volumes {
					if claim := volume.PersistentVolumeClaim; claim != nil {
						s.usedClaims.Insert(framework.GetNamespacedName(pod.Namespace, claim.ClaimName))
					}
				}
			}
		}
	}
	return s.usedClaims.Has(key)
}
