package chaos

import (
	"context"
	"sync"
	"time"
)

// listen keeps a subscriber at every node. The function that it returns ends them, and adds what each
// has heard to the histories. By then every write whose message was heard must show.
func (all *clients) listen(subjects []*subject) (stop func()) {
	var channels []string
	publishers := map[string]*subject{}
	for _, s := range subjects {
		if s.workload == messages {
			channels = append(channels, string(s.name))
			publishers[string(s.name)] = s
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, addr := range all.addrs {
		running.Go(func() {
			for channel, tokens := range all.subscribe(ctx, addr, channels) {
				all.heard.Add(int64(len(tokens)))
				now := all.now()
				publishers[channel].add(clientsPerSubject, plain.of(heard(tokens)), reply{texts: []string{""}, origin: addr}, now, now)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// subscribe returns the messages of each channel once ctx has ended. It connects again after each failure.
func (all *clients) subscribe(ctx context.Context, addr string, channels []string) map[string][]string {
	subscriber := all.connections[addr].Subscribe(ctx, channels...)
	context.AfterFunc(ctx, func() { _ = subscriber.Close() })
	tokens := map[string][]string{}
	for ctx.Err() == nil {
		message, err := subscriber.ReceiveMessage(ctx)
		if err != nil {
			time.Sleep(meanPause)
			continue
		}
		tokens[message.Channel] = append(tokens[message.Channel], message.Payload)
	}
	return tokens
}
