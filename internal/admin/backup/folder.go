package backup

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// numberedName is that of a file of a backup from before there were labels. Its number is not its shard's.
	numberedName = "shard-%d-of-%d.rdb"

	// rangesInName bounds the length of a file's name.
	rangesInName = 8
)

// A Label says, inside a file of a backup, whose data it holds.
type Label struct {
	Cluster string           `json:"cluster"`
	Shard   topology.ShardID `json:"shard"`
	Slots   slots.Set        `json:"slots"`
}

func (l *Label) fileName() string {
	var parts []string
	ranges := l.Slots.Ranges()
	for _, r := range ranges[:min(len(ranges), rangesInName)] {
		parts = append(parts, r.String())
	}
	if len(ranges) > rangesInName {
		parts = append(parts, "etc")
	}
	return fmt.Sprintf("shard-%d-slots-%s.rdb", l.Shard, strings.Join(parts, "_"))
}

// ReadLabel returns nil for a file that has none.
func ReadLabel(path string) (*Label, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	header, _ := rdb.ReadHeader(file) // It may be an AOF. Damage shows when the whole file is checked.
	if header.Label == "" {
		return nil, nil
	}
	l := new(Label)
	if err := json.Unmarshal([]byte(header.Label), l); err != nil {
		return nil, fmt.Errorf("%s has a damaged label: %w", path, err)
	}
	return l, nil
}

// Expand puts the files of a backup, or the manifest of an AOF, in place of each folder.
func Expand(paths []string) (files []string, err error) {
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if err != nil { // If it is no file either, opening it will say so.
			files = append(files, path)
			continue
		}
		inside, err := filesOf(path, entries)
		if err != nil {
			return nil, err
		}
		files = append(files, inside...)
	}
	return files, nil
}

func filesOf(dir string, entries []os.DirEntry) (files []string, err error) {
	var manifests []string
	for _, entry := range entries {
		name := entry.Name()
		if count := CountFromName(name); count > 0 {
			return numberedFiles(dir, count), nil
		}
		switch {
		case isShardFile(name):
			files = append(files, filepath.Join(dir, name))
		case strings.HasSuffix(name, ".manifest"):
			manifests = append(manifests, filepath.Join(dir, name))
		}
	}
	switch {
	case len(files) > 0:
		return files, checkWhole(dir, files)
	case len(manifests) == 1:
		return manifests, nil
	}
	return nil, fmt.Errorf("%s is a folder that holds neither a backup nor one AOF; name the files themselves", dir)
}

// CountFromName returns how many files a backup from before there were labels has, by the name of one of
// them. For any other name it returns 0.
func CountFromName(name string) (count int) {
	var place int
	if _, err := fmt.Sscanf(name, numberedName, &place, &count); err != nil || count < 0 || count > slots.Count {
		return 0
	}
	return count
}

func numberedFiles(dir string, count int) (files []string) {
	for i := range count {
		files = append(files, filepath.Join(dir, fmt.Sprintf(numberedName, i+1, count)))
	}
	return files
}

// checkWhole makes sure that the files of a backup hold each slot once.
func checkWhole(dir string, files []string) error {
	var covered slots.Set
	for _, path := range files {
		l, err := ReadLabel(path)
		switch {
		case err != nil:
			return err
		case l == nil:
			return fmt.Errorf("%s is damaged, or no file of a backup", path)
		case covered.Intersect(l.Slots).Len() > 0:
			return fmt.Errorf("%s has slots that another file has too; keep each backup in a folder of its own", path)
		}
		covered = covered.Union(l.Slots)
	}
	if missing := slots.Full().Without(covered); missing.Len() > 0 {
		return fmt.Errorf("%s lacks the file of slots %.200s; to import the others all the same, name them", dir, missing)
	}
	return nil
}
