package aof

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
)

// Load gives emit the commands that rebuild the AOF's data, in batches of whole commands and
// transactions that are valid only during the call, and returns where that data stands. If another
// server wrote last, that is the zero Stamp.
//
// A torn end is cut off the last file, and warn is told. Any other damage is an error, after which the
// files are as they were and whatever was emitted must be discarded.
func Load(o Options, emit func(batch []byte) error, warn func(string)) (at replication.Stamp, found bool, err error) {
	r := &replay{disk: o.Disk, emit: emit, warn: warn, applied: o.Applied, inParts: o.InParts}
	m, err := o.readManifest()
	if errors.Is(err, fs.ErrNotExist) {
		err = o.checkNoParts()
	}
	if err == nil && len(m) == 0 {
		found, err = r.adoptSingle(o)
		return r.at, found, err
	}
	for i := 0; err == nil && i < len(m); i++ {
		err = r.file(o.path(m[i].name), i == len(m)-1)
	}
	return r.at, len(m) > 0, err
}

// Read gives emit the commands of an AOF that is one file, or of the one that a manifest lists. It
// changes nothing, and takes a torn end for damage.
func Read(path string, emit func(batch []byte) error) error { return Survey(path, emit, nil) }

// Survey is Read, and reads snapshots as rdb.Survey does.
func Survey(path string, emit func(batch []byte) error, passOver rdb.PassOver) error {
	paths := []string{path}
	if name, listed := strings.CutSuffix(filepath.Base(path), ".manifest"); listed {
		o := Options{Dir: filepath.Dir(path), Name: name}
		if m, err := o.readManifest(); err != nil || len(m) == 0 {
			return cmp.Or(err, errors.New("it lists no files"))
		}
		paths = o.files()
	}
	r := &replay{emit: emit, strict: true, passOver: passOver}
	for _, path := range paths {
		sound, size, err := r.read(path)
		if err != nil {
			return err
		}
		if sound < size {
			return fmt.Errorf("%s ends inside a command or a transaction; to give that up, cut a copy with `truncate -s %d`", path, sound)
		}
	}
	return nil
}

// checkNoParts is for a folder that has no manifest.
func (o Options) checkNoParts() error {
	stray, err := o.unlisted(nil)
	if err == nil && len(stray) > 0 {
		err = fmt.Errorf("%s is missing, though %s is there: restore it, or remove the folder", o.manifestPath(), stray[0].name)
	}
	return err
}

// adoptSingle looks for the single file that Redis kept before version 7, and makes it the base.
func (r *replay) adoptSingle(o Options) (found bool, err error) {
	single := o.single()
	if info, err := os.Stat(single); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return false, nil
	}
	if err := r.file(single, true); err != nil {
		return true, err
	}
	if err := o.Disk.Create(o.Dir); err != nil {
		return true, err
	}
	m := manifest{{name: o.Name, sequence: 1, kind: baseKind}}
	o.remove(m) // An earlier try may have got this far.
	if err := o.bring(single, o.Name, o.Disk.FS().Link); err != nil {
		return true, err
	}
	if err := o.writeManifest(m); err != nil {
		return true, err
	}
	r.warn(fmt.Sprintf("%s has moved into %s", single, o.Dir))
	return true, o.Disk.FS().Remove(single)
}

// read replays a snapshot, commands, or the one and then the other. It returns how much of the file is sound.
func (r *replay) read(path string) (sound, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, 0, err
	}
	start, err := r.snapshot(io.NewSectionReader(file, 0, info.Size()), path)
	if err != nil {
		return 0, 0, fmt.Errorf("%s %w", path, err)
	}
	end, err := beforeZeros(file, start, info.Size())
	if err != nil {
		return 0, 0, err
	}
	sound, err = r.commands(&window{file: file, offset: start, end: end}, start == 0)
	if err != nil {
		return 0, 0, fmt.Errorf("%s %w", path, err)
	}
	return sound, info.Size(), nil
}

// file is read, and cuts a torn end off the last file.
func (r *replay) file(path string, last bool) error {
	sound, size, err := r.read(path)
	if err == nil && last && r.applied != nil {
		err = r.applied()
	}
	switch {
	case err != nil || sound == size:
		return err
	case !last:
		return fmt.Errorf("%s %w", path, atByte(sound, errors.New("the file is cut short, and is not the last")))
	}
	r.warn(fmt.Sprintf("%s has a torn end: dropping %d bytes from byte %d on", path, size-sound, sound))
	torn, err := r.disk.FS().Open(path)
	if err != nil {
		return err
	}
	return errors.Join(torn.Truncate(sound), torn.Close()) // Open syncs it.
}

func atByte(offset int64, err error) error { return fmt.Errorf("at byte %d: %w", offset, err) }

// snapshot replays the RDB that a file may start with, and returns where the commands after it start.
func (r *replay) snapshot(file *io.SectionReader, path string) (int64, error) {
	in, alone := bufio.NewReaderSize(file, rdb.ReadSize), strings.HasSuffix(path, ".rdb")
	if head, _ := in.Peek(len("VALKEY")); !alone && !bytes.HasPrefix(head, []byte("REDIS")) && string(head) != "VALKEY" {
		return 0, nil
	}
	var err error
	r.framed = false
	if r.inParts {
		r.at, err = rdb.Load(in, r.emit)
	} else {
		r.at, err = rdb.Survey(in, r.emit, r.passOver)
	}
	if err != nil || alone && !r.strict {
		return file.Size(), err
	}
	read, err := file.Seek(0, io.SeekCurrent)
	return read - int64(in.Buffered()), err
}

// beforeZeros returns where the zeros start that a loss of power can leave at the end of a file.
// No frame or command ends in one.
func beforeZeros(file io.ReaderAt, start, end int64) (int64, error) {
	room := make([]byte, batchSize)
	for end > start {
		block := room[:min(end-start, batchSize)]
		end -= int64(len(block))
		if _, err := file.ReadAt(block, end); err != nil {
			return 0, err
		}
		if kept := bytes.TrimRight(block, "\x00"); len(kept) > 0 {
			return end + int64(len(kept)), nil
		}
	}
	return end, nil
}
