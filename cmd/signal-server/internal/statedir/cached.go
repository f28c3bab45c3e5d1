package statedir

import (
	"fmt"
	"io/fs"
	"os"
	"sync"
)

const maxFileBytes = 16 << 20

// cached is a file's entries, which are parsed again only when the file changes.
type cached[T any] struct {
	mu      sync.Mutex
	source  fs.FileInfo
	entries []T
}

// read returns entries that the caller must not change. Noun names them in errors.
func (c *cached[T]) read(path, noun string, parse func([]byte) ([]T, error)) ([]T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if c.source != nil && os.SameFile(info, c.source) && info.ModTime().Equal(c.source.ModTime()) && info.Size() == c.source.Size() {
		return c.entries, nil
	}
	if info.Size() > maxFileBytes {
		return nil, fmt.Errorf("%s is over 16 MiB, so it is no file of %s", path, noun)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	entries, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s is unusable, and is left as it is: %w; restore it, or move it away to start without %s", path, err, noun)
	}
	c.source, c.entries = info, entries
	return entries, nil
}
