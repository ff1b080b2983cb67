package netpoll

import "golang.org/x/sys/unix"

const keepIdle = unix.TCP_KEEPIDLE

func accept(s Socket) (int, unix.Sockaddr, error) {
	return unix.Accept4(int(s), unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
}
