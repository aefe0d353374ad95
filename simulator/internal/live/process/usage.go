package process

import (
	"errors"

	"github.com/prometheus/procfs"
)

// Usage is what a child has used since it started.
type Usage struct {
	CPUSeconds float64
	// PeakMemoryBytes is the high-water mark of its resident memory.
	PeakMemoryBytes uint64
}

// Usage reads the child's usage from /proc. For a program behind a wrapper script, it adds up the CPU time of the
// process group, and takes the memory of its largest process. It fails once the child has exited.
func (c *Child) Usage() (usage Usage, err error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return usage, err
	}
	for _, process := range all {
		// A process that cannot be read has exited since it was listed.
		stat, err := process.Stat()
		if err != nil || stat.PGRP != c.process.Pid {
			continue
		}
		if status, err := process.NewStatus(); err == nil {
			usage.CPUSeconds += stat.CPUTime()
			usage.PeakMemoryBytes = max(usage.PeakMemoryBytes, status.VmHWM)
		}
	}
	if usage.PeakMemoryBytes == 0 {
		return usage, errors.New(c.name + " has exited")
	}
	return usage, nil
}
