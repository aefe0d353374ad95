package support

// The words by which a column's heading is recognized. Each list ends in a space, so that they can be joined.
const (
	// outcomeTimes and waitWords only record what happened. They are harmless once the run time is known.
	outcomeTimes = "start* begin* launch* end ended finish* complet* stop* scheduled elapsed duration runtime "
	waitWords    = "wait* pending queued planned suspended "

	timeUnitWords = "second* sec secs minute* hour* "
	gpuWords      = "gpu* vgpu* chip* accelerator* tpu* "
	cpuWords      = "cpu cpus vcpu* core cores proc procs processors "
	memoryWords   = "mem memory ram "
)

var traceRows = []Row{
	{
		Levels: harmless, Note: "the column records what became of a job, what it used, or where it ran",
		Columns: waitWords + `queue* reserved updated modified util* usage used rss vmsize cputime totalcpu
			limit timelimit list nodelist id name zone timezone`,
	},
	{Levels: harmless, Columns: outcomeTimes, Note: "another column says how long the job ran"},
	{
		Levels: unplayedInRuns, Note: "jobs may come or end at other times than they did",
		Columns: outcomeTimes + waitWords + timeUnitWords +
			"time times timestamp ts date at submit* arriv* creat* eligible deadline wall*",
	},
	{
		Levels: unplayedInRuns, Note: "jobs may have other sizes than they had",
		Columns: gpuWords + cpuWords + memoryWords +
			"cpu* node nodes pod pods replica* worker* instances task* disk storage size count gres tres",
	},
	{
		Levels: unplayedInRuns, Case: SeveralGPUResources,
		Note: "the job asks for the first of those resources, and never uses the other types",
	},
	{Levels: unplayedInRuns, Case: PartsOfSeveralTenants, Note: "only the parts of one tenant start together"},
	{Levels: unplayedInRuns, Case: PartsThatEndApart, Note: "all its parts run as long as the longest"},
	{
		Levels: Levels{Harmless, Unplayed, Harmless}, Case: GangUnderRealKueue,
		Note: "its pods get nodes one by one",
	},
	{Levels: unplayedInRuns, Case: JobDependency, Note: "it starts without waiting"},
	{
		Levels: unplayedInRuns, Case: OtherResource,
		Note: "only its CPU, memory and GPUs count, and not shards or other devices",
	},
}
