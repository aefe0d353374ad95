package component

import (
	"errors"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet"
	"k8s.io/kubernetes/pkg/volume"
	"k8s.io/kubernetes/pkg/volume/csi"
	"k8s.io/kubernetes/pkg/volume/emptydir"
	"k8s.io/kubernetes/pkg/volume/image"
	"k8s.io/kubernetes/pkg/volume/util/hostutil"
)

// supportMoreVolumes lets a hollow kubelet start pods that mount a subPath, an image volume or a CSI volume. With
// kubemark's defaults they never start. A pod that takes a CSI volume as a raw block device still does not.
func supportMoreVolumes(deps *kubelet.Dependencies) {
	deps.HostUtil = subPathHost{deps.HostUtil}
	deps.VolumePlugins = append(deps.VolumePlugins, image.ProbeVolumePlugins()...)
	for i, plugin := range deps.VolumePlugins {
		if plugin.GetPluginName() == csi.CSIPluginName {
			deps.VolumePlugins[i] = driverlessCSI{VolumePlugin: emptydir.ProbeVolumePlugins()[0], csi: plugin}
		}
	}
}

// subPathHost gives every volume a mode. The kubelet asks for that before it creates a subPath, and kubemark's fake
// host answers with an error.
type subPathHost struct{ hostutil.HostUtils }

func (subPathHost) GetMode(string) (os.FileMode, error) { return os.ModePerm, nil }

// driverlessCSI mounts each CSI volume as an emptyDir, whose plugin it embeds, since no driver runs on a hollow node.
type driverlessCSI struct {
	volume.VolumePlugin
	csi volume.VolumePlugin
}

// Init also starts the real CSI plugin, which creates the node's CSINode.
func (p driverlessCSI) Init(host volume.VolumeHost) error {
	return errors.Join(p.VolumePlugin.Init(host), p.csi.Init(host))
}

func (driverlessCSI) GetPluginName() string { return "quotamark/csi" }

func (driverlessCSI) GetVolumeName(spec *volume.Spec) (string, error) { return spec.Name(), nil }

func (p driverlessCSI) CanSupport(spec *volume.Spec) bool { return p.csi.CanSupport(spec) }

// SupportsMountOption is true, or the kubelet would refuse a PersistentVolume that has mountOptions.
func (driverlessCSI) SupportsMountOption() bool { return true }

func (p driverlessCSI) NewMounter(spec *volume.Spec, pod *corev1.Pod) (volume.Mounter, error) {
	source := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	standIn := volume.NewSpecFromVolume(&corev1.Volume{Name: spec.Name(), VolumeSource: source})
	return p.VolumePlugin.NewMounter(standIn, pod)
}
