package main

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// confine gives cmd a network namespace with nothing but loopback. go-libp2p
// gathers on every interface and listens for mDNS, and has no setting for either.
func confine(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return nil
}

// raiseLoopback is a confined child's first step.
func raiseLoopback() {
	socket, request := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)), must(unix.NewIfreq("lo"))
	request.SetUint16(unix.IFF_UP)
	check(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
	check(unix.Close(socket))
}
