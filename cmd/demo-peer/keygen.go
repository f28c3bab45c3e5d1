package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/paste"
)

type keygenCommand struct {
	File string `arg:"" help:"Where to write the key. An existing file is never replaced."`
}

func (*keygenCommand) Help() string {
	return `Prints the key's peer id.

Example:

	demo-peer keygen me.key
	demo-peer host --key me.key`
}

func (c *keygenCommand) Run(out *console) error {
	path, key := paste.Trim(c.File), identity.Generate()
	if path == "" {
		return usagef("the key file's name is empty")
	}
	if err := key.Save(path); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and a key is never overwritten: choose another name", path)
	} else if err != nil {
		return err
	}
	out.print(eventLine{Event: "key", Self: key.ID()}, string(key.ID()))
	return nil
}
