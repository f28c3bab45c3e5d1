//go:build unix && !linux

package main

import (
	"errors"
	"os/exec"
)

var errUnconfined = errors.New("only a Linux network namespace can keep it on loopback")

func confine(*exec.Cmd) error { return errUnconfined }

func raiseLoopback() { check(errUnconfined) }
