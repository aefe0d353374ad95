package component

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

func TestParseExtendedResources(t *testing.T) {
	for name, tc := range map[string]struct {
		flag    map[string]string
		want    map[corev1.ResourceName]int64
		wantErr string
	}{
		"none": {},
		"quantities": {
			flag: map[string]string{"nvidia.com/gpu": "8", "memory": "1Ki"},
			want: map[corev1.ResourceName]int64{"nvidia.com/gpu": 8, "memory": 1024},
		},
		"not a quantity": {flag: map[string]string{"cpu": "many"}, wantErr: "--extended-resources: cpu: "},
	} {
		t.Run(name, func(t *testing.T) {
			capacity, err := parseExtendedResources(tc.flag)
			if tc.wantErr != "" {
				testfiles.WantError(t, err, tc.wantErr)
				return
			}
			testcheck.NoError(t, err)
			got := map[corev1.ResourceName]int64{}
			for resourceName, size := range capacity {
				got[resourceName] = size.Value()
			}
			testcheck.Equal(t, "capacity", tc.want, got)
		})
	}
}

func TestTheKubeletIgnoresKubemarksOtherFlags(t *testing.T) {
	command := newKubeletCommand()
	testcheck.NoError(t, command.ParseFlags([]string{"--morph=kubelet", "--name=gpu-1", "--max-pods=30"}))
	testcheck.Equal(t, "--name", "gpu-1", command.Flags().Lookup("name").Value.String())
	testcheck.Equal(t, "--max-pods", "30", command.Flags().Lookup("max-pods").Value.String())
}
