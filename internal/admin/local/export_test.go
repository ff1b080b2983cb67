package local

const (
	NodeProgram   = nodeProgram
	SentinelShift = sentinelShift
	LogTail       = logTail
)

var LastLine = lastLine

func CheckPorts(options Options) error { return newCluster("", options).checkPorts() }
