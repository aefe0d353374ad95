package hollowhost

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

const (
	// kubeletBytes is what a hollow kubelet with a few pods takes, with room to spare.
	kubeletBytes = 40 << 20
	// reserveBytes is for the control plane.
	reserveBytes = 1 << 30
)

// Capacity is how many hollow kubelets the free memory holds now.
type Capacity int

// Measure reads the machine's free memory, and its container's limit. If it cannot, there is no limit.
func Measure() Capacity {
	free := uint64(math.MaxInt32) * kubeletBytes
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if info, err := proc.Meminfo(); err == nil && info.MemAvailableBytes != nil {
			free = *info.MemAvailableBytes
		}
	}
	if text, err := os.ReadFile("/sys/fs/cgroup/memory.max"); err == nil {
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			free = min(free, limit)
		}
	}
	return Capacity((max(free, reserveBytes) - reserveBytes) / kubeletBytes)
}

// Check refuses a count that would not fit.
func (c Capacity) Check(kubelets int) error {
	if kubelets <= int(c) {
		return nil
	}
	return fmt.Errorf("%d hollow kubelets need about %d MiB, and this machine's free memory holds %d of them; "+
		"set backend: kwok on the group, whose nodes need no process", kubelets, kubelets*(kubeletBytes>>20), c)
}
