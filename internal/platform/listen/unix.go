package listen

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strconv"
	"syscall"
	"time"
)

// maxUnixPath is the longest path of a socket that the system takes.
const maxUnixPath = len(syscall.RawSockaddrUnix{}.Path) - 1

// OnUnix listens on a Unix socket, which has its group and permissions before anyone can connect. An empty
// group and a perm of 0 leave those to the system. remove deletes the file, unless another has taken its place.
func OnUnix(path, group string, perm fs.FileMode) (listener net.Listener, remove func(), err error) {
	if len(path) > maxUnixPath {
		return nil, nil, fmt.Errorf("the path may have up to %d bytes", maxUnixPath)
	}
	if err := removeStale(path); err != nil {
		return nil, nil, err
	}
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	if err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}); err != nil {
		return nil, nil, err
	}
	made, err := os.Lstat(path)
	if err != nil {
		return nil, nil, err
	}
	remove = func() {
		if now, err := os.Lstat(path); err == nil && now.Mode().Type() == fs.ModeSocket && os.SameFile(made, now) {
			os.Remove(path)
		}
	}
	err = restrict(path, group, perm)
	if err == nil {
		const backlog = 1<<16 - 1 // which the system cuts down to its own limit
		err = syscall.Listen(fd, backlog)
	}
	if err == nil {
		listener, err = net.FileListener(file)
	}
	if err != nil {
		remove()
		return nil, nil, err
	}
	return listener, remove, nil
}

// removeStale removes a socket on which nobody listens, and nothing else.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("a file that is not a socket is in the way")
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	switch {
	case err == nil:
		return errors.Join(errors.New("another process listens there"), conn.Close())
	case errors.Is(err, syscall.ECONNREFUSED):
		return os.Remove(path)
	}
	return fmt.Errorf("cannot tell whether another process listens there: %w", err)
}

func restrict(path, group string, perm fs.FileMode) error {
	if group != "" {
		found, err := user.LookupGroup(group)
		if err != nil {
			return err
		}
		id, err := strconv.Atoi(found.Gid)
		if err != nil {
			return err
		}
		if err := os.Lchown(path, -1, id); err != nil {
			return err
		}
	}
	if perm == 0 {
		return nil
	}
	return os.Chmod(path, perm)
}
