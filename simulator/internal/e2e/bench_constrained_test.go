//go:build bench

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
)

// One pending pod in five is constrained, by each of these in turn. The last is a claim.
const (
	constrainedEvery = 5 * pendingEvery
	constraintKinds  = 6
)

func constrain(pod *corev1.Pod, i int) {
	if i%constrainedEvery != 0 {
		return
	}
	own := &metav1.LabelSelector{MatchLabels: pod.Labels}
	spread := func(key string) []corev1.TopologySpreadConstraint {
		return []corev1.TopologySpreadConstraint{{TopologyKey: key, MaxSkew: 1, LabelSelector: own, WhenUnsatisfiable: corev1.DoNotSchedule}}
	}
	switch i / constrainedEvery % constraintKinds {
	case 0:
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: int32(8000 + i%499)}}
	case 1:
		terms := []corev1.PodAffinityTerm{{LabelSelector: own, TopologyKey: corev1.LabelHostname}}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	case 2:
		terms := []corev1.PodAffinityTerm{{LabelSelector: own, TopologyKey: corev1.LabelTopologyZone}}
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	case 3:
		pod.Spec.TopologySpreadConstraints = spread(corev1.LabelHostname)
	case 4:
		pod.Spec.TopologySpreadConstraints = spread(corev1.LabelTopologyZone)
	default:
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	}
}

// addDisks makes the zonal volumes that the constrained pods claim.
func (f *fleet) addDisks() {
	var documents []string
	for i := (constraintKinds - 1) * constrainedEvery; i < 30*f.size; i += constraintKinds * constrainedEvery {
		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: pod-%d},
  spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disk.example.org, volumeHandle: pod-%[1]d},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [zone-%d]}]}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pod-%[1]d, namespace: ns-%[4]d},
  spec: {accessModes: [ReadWriteOnce], volumeName: pod-%[1]d, resources: {requests: {storage: 1Gi}}}}`,
			i, corev1.LabelTopologyZone, len(documents)%3, i/150))
	}
	f.apply(strings.Join(documents, "\n---\n"))
	claims := f.client.CoreV1().PersistentVolumeClaims
	for _, claim := range must(claims("").List(f.t.Context(), metav1.ListOptions{})).Items {
		claim.Status.Phase = corev1.ClaimBound
		must(claims(claim.Namespace).UpdateStatus(f.t.Context(), &claim, metav1.UpdateOptions{}))
	}
}

// benchBeside calls Refresh on two providers in turn, so that both meet the same load. It returns the ratio of their times.
func benchBeside(b *testing.B, s, other *served) float64 {
	var took [2]time.Duration
	const calls = 30
	for range calls * b.N {
		for i, provider := range []*served{s, other} {
			began := time.Now()
			must(provider.Refresh(b.Context(), &pb.RefreshRequest{}))
			took[i] += time.Since(began)
			// Its garbage is collected in its own time, not in the other's.
			time.Sleep(100 * time.Millisecond)
		}
	}
	b.ReportMetric(float64(took[0])/float64(calls*b.N), "ns/op")
	return ratio(took[0], took[1])
}

func (s *served) stop() {
	check(s.t, s.Process.Signal(syscall.SIGTERM))
	s.finish(0)
}

func (f *fleet) benchConstrained(b *testing.B, plain *served) {
	kubeconfig := f.proxied(b, func(w http.ResponseWriter, r *http.Request, next http.Handler) { f.servePods(w, r, next, constrain) })
	s := serve(b, "--config", f.configPath, "--kubeconfig", kubeconfig, "--leader-elect=false")
	defer s.stop()
	b.ReportMetric(benchBeside(b, s, plain), "x-plain")
}

func (f *fleet) benchBaseline(b *testing.B, s *served) {
	program := os.Getenv("BASELINE_BIN")
	if program == "" {
		b.Skip("set BASELINE_BIN to the quotamark of another release to run this benchmark")
	}
	baseline := serveWith(b, program, "--config", f.configPath, "--kubeconfig", f.kubeconfig, "--leader-elect=false")
	defer baseline.stop()
	b.ReportMetric(benchBeside(b, s, baseline), "x-baseline")
}
