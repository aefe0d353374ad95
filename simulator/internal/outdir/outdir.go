// Package outdir prepares the directory that a command writes into. It removes an earlier command's files, so that they
// cannot be mistaken for this one's, and refuses to touch a file that Quotamark did not write.
//
// A file is recognized by its content, so a directory may be copied, moved or added to.
package outdir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ErrForeignFile is wrapped by the error for a file that a command would overwrite, and did not write.
var ErrForeignFile = errors.New("was not written by this command; move it, or give another --out")

// LogHeader is the first line of a run's own log.
const LogHeader = "# The log of a run of quotamark-sim.\n"

// The paths within a run's directory, besides those of its report.
const (
	Kubeconfig  = "kubeconfig"
	Logs        = "logs"
	ProviderLog = Logs + "/provider.log"
)

// signatures maps a file name to a pattern that the first or last bytes match if Quotamark wrote the file.
var signatures = map[string]*regexp.Regexp{
	"report.json":  regexp.MustCompile(`\A\{\n  "apiVersion": "quotamark/v1",\n  "kind": "Report",`),
	"sweep.json":   regexp.MustCompile(`\A\{\n  "apiVersion": "quotamark/v1",\n  "kind": "Sweep",`),
	"report.html":  regexp.MustCompile(`(?s)<title>(Passed|Failed|Incomplete): .* · autoscaler \S* · guard `),
	"sweep.html":   regexp.MustCompile(`(?s)<title>Sweep: .* · virtual engine · runs: `),
	"junit.xml":    regexp.MustCompile(`<testcase classname="run" name="the auditor finds no violation"`),
	"provider.log": regexp.MustCompile(`\A` + LogHeader),
	Kubeconfig: regexp.MustCompile(`\AapiVersion: v1\nclusters:\n- cluster:\n.*\n` +
		`    server: https://127\.0\.0\.1:\d+\n  name: quotamark\n` +
		`contexts:\n- context:\n(    .*\n)+  name: quotamark\ncurrent-context: quotamark\n` +
		`kind: Config\n(preferences: \{\}\n)?users:\n- name: quotamark\n  user:\n    token: \w+\n\z`),
}

// componentLogs holds the patterns of the logs of a live run's processes.
var componentLogs = []string{
	"etcd.log", "kube-apiserver.log", "kube-controller-manager.log", "kube-scheduler.log", "kwok.log",
	"cluster-autoscaler.log", "hollow-*.log",
}

// unsignedLog matches a run's own log from a release that wrote no header: it is empty, or starts as klog's lines do.
var unsignedLog = regexp.MustCompile(`\A([IWE]\d{4} \d\d:|\z)`)

// Run says which files a run is going to write, besides its own log.
type Run struct{ Report, Kubeconfig, ComponentLogs bool }

// Prepare creates dir, and removes an earlier run's versions of the files that this run will write. If any of them is
// not Quotamark's, it removes nothing and returns ErrForeignFile.
func (r Run) Prepare(dir string) error {
	c := cleanup{dir: dir}
	if r.Report {
		c.add(c.isSigned, "report.json", "report.html", "junit.xml")
	}
	if r.Kubeconfig {
		c.add(c.isSigned, Kubeconfig)
	}
	// The logs of other programs have no signature. They count as Quotamark's if the directory has a signed file.
	isOwnDir := slices.ContainsFunc([]string{ProviderLog, "report.json", Kubeconfig}, c.isSigned)
	isOwnLog := func(string) bool { return isOwnDir }
	c.add(func(name string) bool {
		return c.isSigned(name) || (isOwnDir && unsignedLog.Match(c.headAndTail(name)))
	}, ProviderLog)
	if r.ComponentLogs {
		for _, pattern := range componentLogs {
			c.add(isOwnLog, c.glob(Logs+"/"+pattern)...)
		}
	}
	return c.apply()
}

// sweepMark matches the field that only the report of a sweep's run has.
var sweepMark = regexp.MustCompile(`\n  "sweepRun": \d+,`)

// trialSignature matches the stored result of one run of a sweep.
var trialSignature = regexp.MustCompile(`\A\{\n  "apiVersion": "quotamark/v1",\n  "kind": "SweepTrial",`)

// runDirName matches the directory of a sweep's run. It does not match a user's copy, such as run-1-keep.
var runDirName = regexp.MustCompile(`^run-\d+$`)

// PrepareForSweep creates dir, and removes an earlier sweep's files, except those in run-* directories that keep
// accepts. If any of them is not a sweep's, it removes nothing and returns ErrForeignFile.
func PrepareForSweep(dir string, keep func(name string) bool) error {
	c := cleanup{dir: dir}
	c.add(c.isSigned, "sweep.json", "sweep.html")
	isSweepReport := func(name string) bool {
		// Older releases wrote no sweepMark. Such a report is a sweep's if it is alone in its directory, and sweep.json
		// lists its run.
		isStoredAlone := len(c.glob(path.Dir(name)+"/*")) == 1 && c.listsRun(path.Dir(name))
		return c.isSigned(name) && (sweepMark.Match(c.headAndTail(name)) || isStoredAlone)
	}
	isCopy := func(name string) bool { return !runDirName.MatchString(path.Dir(name)) }
	c.add(isSweepReport, slices.DeleteFunc(c.glob("run-*/report.json"), isCopy)...)
	isTrial := func(name string) bool { return trialSignature.Match(c.headAndTail(name)) }
	c.add(isTrial, slices.DeleteFunc(c.glob("run-*/trial-[0-9]*-[0-9]*.json"), isCopy)...)
	c.stale = slices.DeleteFunc(c.stale, func(file string) bool {
		return keep(path.Join(filepath.Base(filepath.Dir(file)), filepath.Base(file)))
	})
	return c.apply()
}

// cleanup collects the files to remove from a directory, so that all are checked before any is removed.
type cleanup struct {
	dir string
	// stale holds the paths to remove, and err the first reason to remove none.
	stale []string
	err   error
	// sweep caches the content of sweep.json.
	sweep []byte
}

func (c *cleanup) glob(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(c.dir), pattern) // the patterns are valid
	return names
}

// add marks those of the named files that exist for removal. It records an error for one that is not a regular file, or
// that isOwn rejects.
func (c *cleanup) add(isOwn func(name string) bool, names ...string) {
	for _, name := range names {
		file := filepath.Join(c.dir, name)
		info, err := os.Lstat(file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			c.err = cmp.Or(c.err, err)
		case info.Mode().IsRegular() && isOwn(name):
			c.stale = append(c.stale, file)
		default:
			c.err = cmp.Or(c.err, fmt.Errorf("%s %w", file, ErrForeignFile))
		}
	}
}

// apply removes the stale files and creates the directory, unless an error has been recorded.
func (c *cleanup) apply() error {
	for i := 0; i < len(c.stale) && c.err == nil; i++ {
		// Another shard of a sweep may have removed it.
		if err := os.Remove(c.stale[i]); !errors.Is(err, fs.ErrNotExist) {
			c.err = err
		}
	}
	if c.err != nil {
		return c.err
	}
	return os.MkdirAll(c.dir, 0o750)
}

// isSigned reports whether a file's content matches the signature for its name.
func (c *cleanup) isSigned(name string) bool {
	return signatures[path.Base(name)].Match(c.headAndTail(name))
}

// listsRun reports whether sweep.json lists the run that a directory such as run-3 belongs to.
func (c *cleanup) listsRun(runDir string) bool {
	if c.sweep == nil && c.isSigned("sweep.json") {
		c.sweep, _ = os.ReadFile(filepath.Join(c.dir, "sweep.json")) // one that cannot be read lists no run
	}
	return bytes.Contains(c.sweep, []byte(`"number": `+strings.TrimPrefix(runDir, "run-")+","))
}

// headAndTail returns the first and the last 256 KiB of a regular file, or all of a smaller one. It returns nil for
// anything else.
func (c *cleanup) headAndTail(name string) []byte {
	const part = 256 << 10
	info, err := os.Stat(filepath.Join(c.dir, name))
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(filepath.Join(c.dir, name))
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	tail := io.NewSectionReader(file, max(info.Size()-part, part), part)
	text, _ := io.ReadAll(io.MultiReader(io.LimitReader(file, part), tail)) // what cannot be read has no signature
	return text
}
