package support

// outcomeTimes are the words of times that only record what happened. They are harmless once the run time is known.
const outcomeTimes = "start* begin* end ended finish* complet* stop* scheduled elapsed duration runtime"

var traceRows = []Row{
	{
		Levels: harmless, Note: "the column records what became of a job, what it used, or where it ran",
		Columns: `wait* pending queue* planned reserved suspended util* usage used rss vmsize cputime totalcpu
			limit timelimit list nodelist id name zone timezone`,
	},
	{Levels: harmless, Columns: outcomeTimes, Note: "another column says how long the job ran"},
	{
		Levels: unplayedInRuns, Note: "jobs may come or end at other times than they did",
		Columns: outcomeTimes + ` time times timestamp ts date at submit* arriv* creat* eligible deadline wall*
			second* sec secs minute* hour*`,
	},
	{
		Levels: unplayedInRuns, Note: "jobs may have other sizes than they had",
		Columns: `gpu* cpu* vcpu* core cores mem memory ram node nodes pod pods replica* worker* instances task* proc
			procs processors chip* accelerator* tpu* disk storage size count gres tres`,
	},
	{Levels: unplayedInRuns, Case: HeterogeneousJob, Note: "its parts start one by one, and not together"},
	{Levels: unplayedInRuns, Case: JobDependency, Note: "it starts without waiting"},
	{
		Levels: unplayedInRuns, Case: OtherResource,
		Note: "only its CPU, memory and GPUs count, and not shards or other devices",
	},
}
