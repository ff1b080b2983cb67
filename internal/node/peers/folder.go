package peers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/datadir"
)

const (
	mapFile         = "map.json"
	mapVersion      = 1
	receiptFile     = "receipt.json"
	receiptVersion  = 1
	settingsFile    = "settings.json"
	settingsVersion = 1

	retryPause = 250 * time.Millisecond // after a file could not be written
)

type storedMap struct {
	Version int           `json:"version"`
	Map     *topology.Map `json:"map"`
}

type storedSettings struct {
	Version  int                `json:"version"`
	Cluster  string             `json:"cluster"`
	Settings *topology.Settings `json:"settings"`
}

type storedReceipts struct {
	Version  int                `json:"version"`
	Boot     string             `json:"boot"` // of the machine, when they were written
	Receipts []topology.Receipt `json:"receipts"`
}

// A Folder is what a member keeps on disk besides its data and its identity: the newest map and settings that it has
// had, and the receipts of its runs. Goroutines write them, so that no caller waits for the disk.
type Folder struct {
	// Copy and Receipts are what earlier runs have left.
	topology.Copy
	Receipts []topology.Receipt

	boot                     string
	maps, settings, receipts *fileWriter
}

// OpenFolder reads a member's folder. Close must follow.
func OpenFolder(disk datadir.Disk, dir string, identity Identity, log *slog.Logger) (*Folder, error) {
	var last storedMap
	var left storedReceipts
	var shared storedSettings
	mapPath, settingsPath, receiptPath := filepath.Join(dir, mapFile), filepath.Join(dir, settingsFile), filepath.Join(dir, receiptFile)
	err := errors.Join(
		readVersioned(mapPath, mapVersion, &last), readVersioned(settingsPath, settingsVersion, &shared), readVersioned(receiptPath, receiptVersion, &left))
	if err != nil {
		return nil, err
	}
	f := &Folder{
		Receipts: left.Receipts, boot: bootID(),
		maps: newFileWriter(disk, mapPath, log), settings: newFileWriter(disk, settingsPath, log), receipts: newFileWriter(disk, receiptPath, log),
	}
	if shared.Cluster == identity.Cluster {
		f.Settings = shared.Settings
	}
	if last.Map != nil && last.Map.Cluster == identity.Cluster {
		f.Map = last.Map
	}
	if left.Boot != f.boot || f.boot == "" { // What was written and not synced may be gone.
		for i := range f.Receipts {
			f.Receipts[i].Written = false
		}
	}
	return f, nil
}

// readVersioned leaves value as it is if the file does not exist.
func readVersioned(path string, version int, value any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var header struct{ Version int }
	err = json.Unmarshal(data, &header)
	if err == nil && header.Version != version {
		return fmt.Errorf("%s has format version %d, and this program reads version %d", path, header.Version, version)
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s is damaged (%w); it holds no keys, so delete it and start again", path, err)
	}
	return nil
}

// KeepMap has a map stored, and calls done, from any goroutine, once that has been tried. It does not if a later map overtakes this one.
func (f *Folder) KeepMap(m *topology.Map, done func()) {
	f.maps.keep(job{value: storedMap{mapVersion, m}, done: done})
}

// KeepSettings does the same for the settings of a map.
func (f *Folder) KeepSettings(m *topology.Map, done func()) {
	f.settings.keep(job{value: storedSettings{settingsVersion, m.Cluster, m.Settings()}, done: done})
}

// KeepReceipts has receipts stored, and calls done, from any goroutine, once the disk no longer has the ones before.
func (f *Folder) KeepReceipts(earlier []topology.Receipt, own topology.Receipt, done func()) {
	f.receipts.keep(job{value: storedReceipts{receiptVersion, f.boot, append(slices.Clone(earlier), own)}, done: done, voidsOld: done != nil})
}

// Close returns when what has been asked for is on the disk, or has been tried.
func (f *Folder) Close() {
	f.maps.close()
	f.settings.close()
	f.receipts.close()
}

// A fileWriter keeps the latest of some values in a file.
type fileWriter struct {
	disk    datadir.Disk
	path    string
	log     *slog.Logger
	jobs    chan job
	running sync.WaitGroup
}

type job struct {
	value    any
	done     func() // may be nil
	voidsOld bool   // no file is better than the old one
}

func newFileWriter(disk datadir.Disk, path string, log *slog.Logger) *fileWriter {
	k := &fileWriter{disk: disk, path: path, log: log, jobs: make(chan job, 1)}
	k.running.Go(k.run)
	return k
}

// keep replaces a job that has not been begun. Only one goroutine may call it.
func (k *fileWriter) keep(j job) {
	select {
	case <-k.jobs:
	default:
	}
	k.jobs <- j
}

func (k *fileWriter) close() {
	close(k.jobs)
	k.running.Wait()
}

func (k *fileWriter) run() {
	var last job
	var retry <-chan time.Time
	for {
		select {
		case next, open := <-k.jobs:
			if !open {
				return
			}
			last = next
		case <-retry:
		}
		data, _ := json.Marshal(last.value) // It has no field that can fail.
		err := k.disk.WriteFile(k.path, append(data, '\n'))
		if err != nil && last.voidsOld {
			err = errors.Join(err, k.disk.FS().Remove(k.path))
		}
		if err != nil && retry == nil {
			k.log.Warn("cannot write "+k.path+"; trying until it can be", "error", err)
		}
		retry = nil
		if err != nil {
			retry = time.After(retryPause)
		}
		if last.done != nil {
			last.done()
			last = job{value: last.value}
		}
	}
}
