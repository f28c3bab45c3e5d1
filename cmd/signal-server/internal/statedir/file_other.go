//go:build !unix

package statedir

import "os"

// keepOwner has nothing to do where a file takes its directory's permissions.
func keepOwner(*os.File, string) error { return nil }

// syncDir has nothing to do where a directory cannot be synced.
func syncDir(string) error { return nil }
