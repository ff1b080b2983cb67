package local

// Progress is something that has happened to a local cluster. It is one of the types below.
type Progress interface{ isProgress() }

// Starting comes before the processes are started.
type Starting struct {
	Dir              string
	Sentinels, Nodes int
}

// Ready says that the cluster serves.
type Ready struct {
	Existed          bool // it was formed by an earlier run
	Sentinels, Nodes []Process
}

// Exited says that a process has ended by itself. The others carry on.
type Exited struct {
	How     string // which process, and with what status
	Restart string // what to type in a shell to run it again
}

// Stopping comes before the processes are stopped.
type Stopping struct{ Dir string }

// StopFailed says that a process did not stop cleanly.
type StopFailed struct{ How string }

func (Starting) isProgress()   {}
func (Ready) isProgress()      {}
func (Exited) isProgress()     {}
func (Stopping) isProgress()   {}
func (StopFailed) isProgress() {}

// A Process is a node or sentinel that has been started.
type Process struct {
	Name, Addr string
	PID        int
}

func describe(processes []*process) (all []Process) {
	for _, p := range processes {
		all = append(all, Process{Name: p.name, Addr: p.addr, PID: p.cmd.Process.Pid})
	}
	return all
}
