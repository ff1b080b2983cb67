package netpoll

import "golang.org/x/sys/unix"

const keepIdle = unix.TCP_KEEPALIVE

// accept returns a socket that does not block, like the listener.
func accept(s Socket) (int, unix.Sockaddr, error) { return unix.Accept(int(s)) }
