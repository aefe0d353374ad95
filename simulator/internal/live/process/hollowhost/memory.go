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
	// kubeletBytes is the memory that a hollow kubelet with a few pods needs, with a margin.
	kubeletBytes = 40 << 20
	// reserveBytes is the memory that is set aside for the control plane.
	reserveBytes = 1 << 30
)

// Capacity is a number of hollow kubelets that fit in memory.
type Capacity int

// Measure returns the capacity of the machine's available memory, or of its cgroup's limit if that is lower. If neither
// can be read, the capacity is in effect unlimited.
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

// Check fails if that many kubelets do not fit.
func (c Capacity) Check(kubelets int) error {
	if kubelets <= int(c) {
		return nil
	}
	return fmt.Errorf("%d hollow kubelets need about %d MiB, and this machine's free memory holds %d of them; "+
		"set backend: kwok on the group, whose nodes need no process", kubelets, kubelets*(kubeletBytes>>20), c)
}
