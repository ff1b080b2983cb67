package compat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
)

const asynqWorkers = 4

// startAsynq starts workers for some queues, and returns a client.
func startAsynq(t *testing.T, d *deployment, queues []string, handle asynq.HandlerFunc) *asynq.Client {
	config := asynq.Config{Concurrency: asynqWorkers, Queues: map[string]int{}}
	for _, queue := range queues {
		config.Queues[queue] = 1
	}
	server := asynq.NewServer(asynqOptions(d), config)
	must(t, server.Start(handle))
	t.Cleanup(server.Shutdown)
	client := asynq.NewClient(asynqOptions(d))
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func asynqOptions(d *deployment) asynq.RedisConnOpt {
	switch d {
	case sharded:
		return asynq.RedisClusterClientOpt{Addrs: d.seeds()}
	case sentinel:
		return asynq.RedisFailoverClientOpt{MasterName: serviceName, SentinelAddrs: d.seeds()}
	}
	return asynq.RedisClientOpt{Addr: d.nodes[0]}
}

func TestAsynq(t *testing.T) {
	inParallel(t, everyMode, func(t *testing.T, d *deployment) {
		client := startAsynq(t, d, []string{"default"}, func(_ context.Context, task *asynq.Task) error {
			if task.Type() == "doomed" {
				return asynq.SkipRetry
			}
			_, err := task.ResultWriter().Write(append([]byte("hello "), task.Payload()...))
			return err
		})
		inspector := asynq.NewInspector(asynqOptions(d))
		defer inspector.Close()

		outcomes := map[string]string{} // by task id
		enqueue := func(kind, name, outcome string, options ...asynq.Option) {
			task, err := client.Enqueue(asynq.NewTask(kind, []byte(name), asynq.Retention(time.Hour)), options...)
			must(t, err)
			outcomes[task.ID] = outcome
		}
		enqueue("greet", "Ada", "completed: hello Ada")
		enqueue("greet", "Bob", "completed: hello Bob", asynq.ProcessIn(time.Second))
		enqueue("doomed", "Cy", "archived: ")
		enqueue("greet", "Di", "scheduled: ", asynq.ProcessIn(time.Hour), asynq.Unique(time.Hour))
		if _, err := client.Enqueue(asynq.NewTask("greet", []byte("Di")), asynq.Unique(time.Hour)); !errors.Is(err, asynq.ErrDuplicateTask) {
			t.Errorf("a duplicate of a unique task got %v", err)
		}
		for id, outcome := range outcomes {
			must(t, retry(func() error {
				task, err := inspector.GetTaskInfo("default", id)
				if err != nil {
					return err
				}
				return differ(fmt.Sprintf("%v: %s", task.State, task.Result), outcome)
			}))
		}
		queue, err := inspector.GetQueueInfo("default")
		must(t, err)
		expect(t, queue.Scheduled, "1")
		deleted, err := inspector.DeleteAllScheduledTasks("default")
		must(t, err)
		expect(t, deleted, "1")
	})
}

// A ledger records the fate of numbered jobs.
type ledger struct {
	mu           sync.Mutex
	acknowledged []string
	finished     map[string]bool

	pause  sync.RWMutex // held to keep workers within their jobs
	inside atomic.Int32 // workers that are within a job
}

func (l *ledger) work(_ context.Context, task *asynq.Task) error {
	l.inside.Add(1)
	l.pause.RLock()
	defer l.pause.RUnlock()
	l.inside.Add(-1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finished[string(task.Payload())] = true
	return nil
}

// produce enqueues jobs, to each queue in turn, until ctx ends.
func (l *ledger) produce(ctx context.Context, client *asynq.Client, queues []string) {
	for n, pace := 0, time.Tick(10*time.Millisecond); ctx.Err() == nil; n++ {
		<-pace
		job := strconv.Itoa(n)
		if _, err := client.Enqueue(asynq.NewTask("job", []byte(job)), asynq.Queue(queues[n%len(queues)])); err == nil {
			l.mu.Lock()
			l.acknowledged = append(l.acknowledged, job)
			l.mu.Unlock()
		}
	}
}

func (l *ledger) count() (acknowledged, unfinished int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, job := range l.acknowledged {
		if !l.finished[job] {
			unfinished++
		}
	}
	return len(l.acknowledged), unfinished
}

// awaitMore waits until some more jobs have been acknowledged.
func (l *ledger) awaitMore(t *testing.T) {
	t.Helper()
	const more = 100
	before, _ := l.count()
	must(t, retry(func() error {
		now, _ := l.count()
		return differ(min(now-before, more), strconv.Itoa(more))
	}))
}

func TestAsynqFinishesEveryAcknowledgedJob(t *testing.T) {
	inModes(t, []*deployment{sharded, sentinel}, func(t *testing.T, d *deployment) {
		// A queue lives in the slot of its name, so it takes several to have some on every shard.
		var queues []string
		for i := range 12 {
			queues = append(queues, fmt.Sprint("queue", i))
		}
		jobs := &ledger{finished: map[string]bool{}}
		client := startAsynq(t, d, queues, jobs.work)
		producing, stop := context.WithCancel(t.Context())
		var producer sync.WaitGroup
		producer.Go(func() { jobs.produce(producing, client, queues) })
		defer producer.Wait()
		defer stop()
		jobs.awaitMore(t)

		// The primary dies with a backlog, and with every worker in a job. If one were fetching a job
		// instead, the reply could be lost, and asynq takes minutes to notice that.
		restore := func() func() {
			jobs.pause.Lock()
			defer jobs.pause.Unlock()
			must(t, retry(func() error { return differ(jobs.inside.Load(), strconv.Itoa(asynqWorkers)) }))
			jobs.awaitMore(t)
			return d.crash(t, queues[0])
		}()
		jobs.awaitMore(t)
		restore()
		if d == sharded {
			growSharded(t, queues)
			jobs.awaitMore(t)
		}

		stop()
		producer.Wait()
		must(t, retry(func() error {
			if acknowledged, unfinished := jobs.count(); unfinished > 0 {
				return fmt.Errorf("%d of %d acknowledged jobs are unfinished", unfinished, acknowledged)
			}
			return nil
		}))
		t.Logf("all %d acknowledged jobs have finished", len(jobs.acknowledged))
	})
}

// growSharded adds a shard and rebalances, which must move at least one of some keys.
func growSharded(t *testing.T, keys []string) {
	must(t, sharded.addNodes(2))
	must(t, sharded.ctl("add-shard", "--replicas", "1"))
	must(t, sharded.ctl("rebalance", "--yes"))
	added := sharded.nodes[len(sharded.nodes)-2:]
	must(t, retry(func() error {
		if !slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(added, sharded.primary(t, key)) }) {
			return errors.New("the rebalance has moved none of the keys")
		}
		return nil
	}))
}
