package component

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubemark"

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

func TestTheKubeletKeepsItsFilesInTheWorkingDirectory(t *testing.T) {
	// No socket can have a path this long.
	dir := filepath.Join(t.TempDir(), strings.Repeat("long ", 30))
	testcheck.NoError(t, os.Mkdir(dir, 0o700))
	t.Chdir(dir)
	flags, kubelet := kubemark.GetHollowKubeletConfig(&kubemark.HollowKubeletOptions{})
	kubemarksRoot := flags.RootDirectory

	testcheck.NoError(t, moveToWorkingDirectory(flags, kubelet))
	if _, err := os.Stat(kubemarksRoot); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s: got the error %v, want that it does not exist", kubemarksRoot, err)
	}
	for _, path := range []string{flags.RootDirectory, kubelet.StaticPodPath, kubelet.PodLogsDir} {
		resolved, err := filepath.EvalSymlinks(path)
		testcheck.NoError(t, err)
		testcheck.Contains(t, path, resolved, filepath.Base(dir))
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(flags.RootDirectory, "socket"))
	testcheck.NoError(t, err)
	testcheck.NoError(t, listener.Close())
}
