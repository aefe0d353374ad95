// Package outdir readies the folder that a command writes into. It removes what an earlier command has left there,
// which must not pass for this one's, and refuses to touch a file that Quotamark did not write.
//
// A file is known by its content, so that a folder may be copied, moved or added to.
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

// ErrForeignFile is wrapped by the error for a file that is in the way.
var ErrForeignFile = errors.New("was not written by this command; move it, or give another --out")

// LogHeader is the first line of a run's own log.
const LogHeader = "# The log of a run of quotamark-sim.\n"

// The paths within a run's folder, besides those of its report.
const (
	Kubeconfig  = "kubeconfig"
	Logs        = "logs"
	ProviderLog = Logs + "/provider.log"
)

// signatures holds, by a file's name, what Quotamark's file of that name has in its first or its last bytes.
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

// Ready removes the earlier files of the names that the run writes. It removes none if it refuses one.
func (r Run) Ready(dir string) error {
	f := folder{dir: dir}
	if r.Report {
		f.add(f.isSigned, "report.json", "report.html", "junit.xml")
	}
	if r.Kubeconfig {
		f.add(f.isSigned, Kubeconfig)
	}
	// What another program logs has no signature, so the files beside it must show whose folder this is.
	isOwnFolder := slices.ContainsFunc([]string{ProviderLog, "report.json", Kubeconfig}, f.isSigned)
	isOwnLog := func(string) bool { return isOwnFolder }
	f.add(func(name string) bool {
		return f.isSigned(name) || (isOwnFolder && unsignedLog.Match(f.ends(name)))
	}, ProviderLog)
	for _, pattern := range componentLogs {
		if r.ComponentLogs {
			f.add(isOwnLog, f.glob(Logs+"/"+pattern)...)
		}
	}
	return f.clear()
}

// sweepMark is in the report of each run of a sweep.
var sweepMark = regexp.MustCompile(`\n  "sweepRun": \d+,`)

// runFolder is the name of a run's folder. A user's copy, such as run-1-keep, is not one.
var runFolder = regexp.MustCompile(`^run-\d+$`)

// ReadyForSweep removes an earlier sweep's files. It removes none if it refuses one.
func ReadyForSweep(dir string) error {
	f := folder{dir: dir}
	f.add(f.isSigned, "sweep.json", "sweep.html")
	isSweeps := func(name string) bool {
		// A report that has no mark is a sweep's if it is stored as an older sweep left it: alone, under sweep.json.
		isStoredAlone := len(f.glob(path.Dir(name)+"/*")) == 1 && f.listsRun(path.Dir(name))
		return f.isSigned(name) && (sweepMark.Match(f.ends(name)) || isStoredAlone)
	}
	isCopy := func(name string) bool { return !runFolder.MatchString(path.Dir(name)) }
	f.add(isSweeps, slices.DeleteFunc(f.glob("run-*/report.json"), isCopy)...)
	return f.clear()
}

// folder gathers the files to remove.
type folder struct {
	dir   string
	stale []string
	err   error
	// sweep holds its sweep.json, once that has been read.
	sweep []byte
}

func (f *folder) glob(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(f.dir), pattern) // the patterns are valid
	return names
}

// add takes the names of files that may exist.
func (f *folder) add(isOwn func(name string) bool, names ...string) {
	for _, name := range names {
		file := filepath.Join(f.dir, name)
		switch info, err := os.Lstat(file); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			f.err = cmp.Or(f.err, err)
		case info.Mode().IsRegular() && isOwn(name):
			f.stale = append(f.stale, file)
		default:
			f.err = cmp.Or(f.err, fmt.Errorf("%s %w", file, ErrForeignFile))
		}
	}
}

func (f *folder) clear() error {
	for i := 0; i < len(f.stale) && f.err == nil; i++ {
		f.err = os.Remove(f.stale[i])
	}
	if f.err != nil {
		return f.err
	}
	return os.MkdirAll(f.dir, 0o750)
}

func (f *folder) isSigned(name string) bool { return signatures[path.Base(name)].Match(f.ends(name)) }

// listsRun reports whether the folder's sweep.json has the run of a folder such as run-3.
func (f *folder) listsRun(runDir string) bool {
	if f.sweep == nil && f.isSigned("sweep.json") {
		f.sweep, _ = os.ReadFile(filepath.Join(f.dir, "sweep.json")) // one that cannot be read lists no run
	}
	return bytes.Contains(f.sweep, []byte(`"number": `+strings.TrimPrefix(runDir, "run-")+","))
}

// ends returns the start and the end of a regular file, or all of a small one. It is empty for anything else.
func (f *folder) ends(name string) []byte {
	const part = 256 << 10
	info, err := os.Stat(filepath.Join(f.dir, name))
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(filepath.Join(f.dir, name))
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	tail := io.NewSectionReader(file, max(info.Size()-part, part), part)
	text, _ := io.ReadAll(io.MultiReader(io.LimitReader(file, part), tail)) // what cannot be read has no signature
	return text
}
