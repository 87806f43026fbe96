package control

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

const (
	folderName = "control"
	socketName = "socket"
	// longestAddress is macOS's limit on a socket's path, which is a little below Linux's.
	longestAddress = 103
)

// ErrNoHolder means that no process takes commands for the store.
var ErrNoHolder = errors.New("no process takes commands for the store")

// listen replaces whatever a crash has left. The folder is private before the socket exists, so no other user can
// connect at any moment, whatever the umask.
func listen(storeDir string) (listener *net.UnixListener, err error) {
	folder := filepath.Join(storeDir, folderName)
	if err := os.RemoveAll(folder); err != nil {
		return nil, err
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	err = withAddress(folder, func(address *net.UnixAddr) (err error) {
		if listener, err = net.ListenUnix("unix", address); err == nil {
			listener.SetUnlinkOnClose(false) // the address may be gone by then
		}
		return err
	})
	return listener, err
}

func dial(storeDir string) (conn *net.UnixConn, err error) {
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
