package chaos

import (
	"math/rand/v2"
	"time"
)

// A workload says how the clients use a subject. Every value that they write is a new token, and every
// write tells of what it found, so that none hides a loss or a duplicate.
type workload struct {
	name string
	// setup, if set, may be sent more than once. It leaves the state start.
	setup func(name) request
	start state
	// snapshot reads each part of the state in turn.
	snapshot func(name) request
	// write returns a random write. The serial number counts the subject's tokens.
	write func(n name, token string, serial int) request
	// read, if set, is what clients send half of the time in place of snapshot.
	read func(name) request
}

// tokenEnd keeps tokens apart in a string.
const tokenEnd = ","

func oneOf[T any](choices ...T) T { return choices[rand.IntN(len(choices))] }

// anyTimeout is most often short, so that a blocked client soon writes again.
func anyTimeout() time.Duration { return (time.Second >> rand.IntN(6)).Truncate(time.Millisecond) }

var registers = &workload{
	name:     "string",
	snapshot: func(n name) request { return plain.of(n.get(0)) },
	write: func(n name, token string, _ int) request {
		if rand.IntN(4) == 0 {
			return plain.of(oneOf(n.getSet(0, token), n.getDel(0)))
		}
		return plain.of(n.append(0, token))
	},
}

// writeTwins changes two strings alike, so that a reader can see half of a request.
func writeTwins(n name, token string) []command {
	if rand.IntN(4) == 0 {
		return []command{n.getSet(0, token), n.getSet(1, token)}
	}
	return []command{n.append(0, token), n.append(1, token)}
}

var transactions = &workload{
	name:     "transaction",
	snapshot: func(n name) request { return multi.of(n.get(0), n.get(1)) },
	read:     func(n name) request { return plain.of(n.get(rand.IntN(2))) },
	write: func(n name, token string, _ int) request {
		both := writeTwins(n, token)
		switch rand.IntN(6) {
		case 0:
			return multi.of(both[0], loadFunction("scratch", "return '"+token+"'"), both[1])
		case 1: // as an application does that makes sure of its library
			return multi.of(loadFunction(runnerLibrary, runner), both[0], both[1])
		case 2, 3:
			return watch.of(n.get(0), both[0], both[1])
		}
		return multi.of(both...)
	},
}

var scripts = &workload{
	name:     "script",
	snapshot: func(n name) request { return multi.of(n.get(0), n.get(1)) },
	read:     func(n name) request { return oneOf(script, function).of(n.get(0), n.get(1)) },
	write: func(n name, token string, _ int) request {
		return oneOf(script, function).of(writeTwins(n, token)...)
	},
}

// queues pass tokens through two lists, which are often empty.
var queues = &workload{
	name:     "queue",
	snapshot: func(n name) request { return multi.of(n.lrange(0), n.lrange(1)) },
	write: func(n name, token string, _ int) request {
		if rand.IntN(5) < 2 {
			return plain.of(n.rpush(0, token))
		}
		return plain.of(oneOf(n.blpop(0, anyTimeout()), n.blmove(0, 1, anyTimeout()), n.blpop(1, anyTimeout()/4)))
	},
}

var streams = &workload{
	name:     "stream",
	setup:    func(n name) request { return multi.of(n.createGroup()) },
	start:    state{lastDelivered: entryID(0)},
	snapshot: func(n name) request { return multi.of(n.xrange(), n.xinfoGroups(), n.xpending()) },
	read:     func(n name) request { return plain.of(oneOf(n.xrange(), n.xpending())) },
	write: func(n name, token string, serial int) request {
		add, take := n.xadd(token), n.xreadgroup(anyTimeout())
		return plain.of(oneOf(add, add, take, take, n.xack(entryID(1+rand.IntN(1+serial/3)))))
	},
}

// messages publish each token that they append, and never remove one.
var messages = &workload{
	name:     "message",
	snapshot: func(n name) request { return plain.of(n.get(0)) },
	write: func(n name, token string, _ int) request {
		write, publish := n.append(0, token), n.publish(token)
		return oneOf(multi, multi, script).of(oneOf([]command{write, publish}, []command{publish, write})...)
	},
}

// libraries have no keys. Each belongs to one shard; the copies that moves give to others are not used.
var libraries = &workload{
	name:     "library",
	snapshot: func(n name) request { return multi.of(n.version(), atPrimary()) },
	read:     func(n name) request { return plain.of(n.version()) },
	write: func(n name, token string, _ int) request {
		return multi.of(n.version(), n.setVersion(token))
	},
}

var keyedWorkloads = []*workload{registers, transactions, scripts, queues, streams, messages}
