package disk

import "os"

const (
	// Pebble keeps no fewer tables open than the first, and by default as many as the second.
	fewestTables, mostTables = 74, 1000
	// workFiles covers Pebble's logs and compactions, a merge at every level of both lists, and a source's connections.
	workFiles = 160
)

// TableFiles is how many of its files Pebble may keep open: a quarter of what the process may open.
func TableFiles() int { return min(max(DescriptorLimit()/4, fewestTables), mostTables) }

// StoreFiles is how many file descriptors a store that follows a source may need at once.
func StoreFiles() int { return TableFiles() + workFiles }

// FreeDescriptors is how many more files and sockets the process may open now.
func FreeDescriptors() int {
	open, _ := os.ReadDir("/dev/fd") // where there is no such listing, none are counted
	return DescriptorLimit() - len(open)
}
