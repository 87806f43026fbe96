// Package socket is the way into the process that has a store open for writing, which is called its holder. The holder
// answers HTTP on a Unix socket in the store's directory, which only its own user and root can reach.
package socket

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ledgerstore/ledgerstore/internal/base/fault"
)

const (
	folderName = "control"
	socketName = "socket"
	// longestAddress is macOS's limit on a socket's path, which is a little below Linux's.
	longestAddress = 103
)

// ErrNoHolder means that no process takes commands for the store.
var ErrNoHolder = errors.New("no process takes commands for the store")

// errUnreachable marks every other failure to connect.
var errUnreachable = errors.New("the socket cannot be reached")

// Listen makes the socket of a store that this process has locked, in place of whatever a crash has left. Closing the
// listener removes it, so that must come before the lock's release.
//
// The folder is private before the socket exists, so no other user can connect at any moment, whatever the umask.
func Listen(storeDir string) (net.Listener, error) {
	folder := filepath.Join(storeDir, folderName)
	if err := os.RemoveAll(folder); err != nil {
		return nil, err
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	l := listener{folder: folder}
	err := withAddress(folder, func(address *net.UnixAddr) (err error) {
		l.UnixListener, err = net.ListenUnix("unix", address)
		return err
	})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false) // the address may be gone by then
	return l, nil
}

type listener struct {
	*net.UnixListener
	folder string
}

func (l listener) Close() error {
	if err := l.UnixListener.Close(); err != nil {
		return err // after the first Close, the folder may be another holder's
	}
	return os.RemoveAll(l.folder)
}

func dial(storeDir string) (conn net.Conn, err error) {
	folder := filepath.Join(storeDir, folderName)
	err = withAddress(folder, func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		// EAGAIN is a full queue of connections.
		if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.EAGAIN) {
			return ErrNoHolder
		}
		if errors.Is(err, os.ErrPermission) {
			return fmt.Errorf("only the user who runs the process that holds the store can send it commands: %s: %w", folder, os.ErrPermission)
		}
		return err
	})
	if err != nil && !errors.Is(err, ErrNoHolder) {
		err = fault.New(errUnreachable, "%w", err)
	}
	return conn, err
}

// withAddress lends the socket's address. A path that is too long for one is reached through a temporary link.
func withAddress(folder string, use func(*net.UnixAddr) error) error {
	folder, err := filepath.Abs(folder) // also keeps a name that starts with @ from being an abstract address
	if err != nil {
		return err
	}
	if path := filepath.Join(folder, socketName); len(path) <= longestAddress {
		return use(&net.UnixAddr{Name: path})
	}
	short, err := os.MkdirTemp("/tmp", "ledgerstore-") // $TMPDIR may be long itself
	if err == nil {
		defer func() { _ = os.RemoveAll(short) }()
		err = os.Symlink(folder, filepath.Join(short, folderName))
	}
	if err != nil {
		return fmt.Errorf("%s is too long for a socket's address, and linking to it failed: %w", folder, err)
	}
	return use(&net.UnixAddr{Name: filepath.Join(short, folderName, socketName)})
}
