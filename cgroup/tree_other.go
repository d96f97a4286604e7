//go:build !linux

package cgroup

import "io/fs"

func openTree(host fs.FS, root string) tree { return portableTree{host, root} }
