// Package sqlite keeps threads in one SQLite file. It needs no server and no cgo.
//
// Several processes on one machine may share the file, and it may hold the
// host's own tables too. It must not be on a network filesystem.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/encrypted"
)

// A Store is a [checkpoint.Store] in a SQLite file. Share one Store among a
// process's threads: commits that arrive together then share a write to disk.
type Store struct {
	path   string
	db     *sql.DB // lends one connection to the writer, and the rest to readers
	reads  readStatements
	writer *writer
	guard  encrypted.Guard
}

var _ checkpoint.Store = (*Store)(nil)

// An Option changes how [Open] opens a store.
type Option func(*options)

type options struct{ synchronous string }

// WithoutFsync acknowledges a commit before it reaches the disk. A crash of the
// process still loses nothing. A power cut may lose the latest commits, and
// their work would then run again.
func WithoutFsync() Option {
	return func(o *options) { o.synchronous = "NORMAL" }
}

// Open opens the store at path, which is taken literally. A new file is made
// readable by its owner alone; its folder must exist. The tables of an older
// release are upgraded, and that release can then no longer write. Open fails with
// [checkpoint.ErrFormat] if the file is not a database, is damaged, or is from a
// newer release.
func Open(ctx context.Context, path string, opts ...Option) (*Store, error) {
	if path == "" {
		return nil, errors.New(`sqlite: the path is empty; name a file, such as "runs.db"`)
	}
	o := options{synchronous: "FULL"}
	for _, opt := range opts {
		opt(&o)
	}
	s := &Store{path: path}
	if err := s.open(ctx, o); err != nil {
		if s.db != nil {
			_ = s.Close() // the first error is the one that matters
		}
		return nil, s.describe(err)
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, o options) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	path, err := filepath.Abs(s.path)
	if err != nil {
		return err
	}
	if err := create(path); err != nil {
		return err
	}
	connector, err := sqlite.NewConnector(dsn(path, o))
	if err != nil {
		return err
	}
	s.db = sql.OpenDB(connector)
	conns := 1 + max(4, runtime.GOMAXPROCS(0))
	s.db.SetMaxOpenConns(conns)
	s.db.SetMaxIdleConns(conns)
	if err := whileBusy(ctx, func() error { return setUp(ctx, s.db) }); err != nil {
		return err
	}
	if err := whileBusy(ctx, func() error { return s.reads.prepare(ctx, s.db) }); err != nil {
		return err
	}
	return whileBusy(ctx, func() (err error) {
		s.writer, err = newWriter(ctx, s.db, o.synchronous)
		return err
	})
}

// dsn sets no busy timeout, because whileBusy does the waiting. The size limit
// gives back the space of a log that one big commit has stretched.
func dsn(path string, o options) string {
	uri := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_txlock=immediate&_pragma=journal_size_limit(16777216)&_pragma=fullfsync(1)&_pragma=synchronous(" + o.synchronous + ")",
	}
	return uri.String()
}

// creating keeps SQLite away from a file that create still has open. Closing
// any descriptor of a file drops all of the process's POSIX locks on it.
var creating sync.Mutex

// create makes the file if it is missing, since SQLite would let anyone read it.
func create(path string) error {
	const smallestPage = 512
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return fmt.Errorf("cannot create the file; check that its folder exists and is writable: %w", err)
		}
		return f.Close()
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("not a regular file; name a file, not a folder or a device")
	case 0 < info.Size() && info.Size() < smallestPage: // SQLite overwrites a file of one byte
		return fmt.Errorf("%w: not a SQLite database; check the path", checkpoint.ErrFormat)
	}
	return nil
}

// Close waits for the write in progress and closes the file. It may be called
// more than once.
func (s *Store) Close() error {
	var err error
	if s.writer != nil {
		err = s.writer.close()
	}
	return s.describe(errors.Join(err, s.db.Close()))
}

// Notify implements [checkpoint.Store]. It does nothing, since no one can watch.
func (s *Store) Notify(ctx context.Context, notices ...checkpoint.Notice) error {
	return cmp.Or(ctx.Err(), checkpoint.CheckNotices(notices))
}

// Watch implements [checkpoint.Store]. It fails with [errors.ErrUnsupported],
// since SQLite has no way to hear another process.
func (s *Store) Watch(context.Context, func(checkpoint.Notice)) error {
	return fmt.Errorf("sqlite: watching: %w; poll instead", errors.ErrUnsupported)
}

// describe names the file in an error, and marks damage as such.
func (s *Store) describe(err error) error {
	switch {
	case err == nil, refused(err):
		return err
	case code(err) == sqlite3.SQLITE_NOTADB, code(err) == sqlite3.SQLITE_CORRUPT:
		err = fmt.Errorf("%w: %w; check the path, or restore a backup", checkpoint.ErrFormat, err)
	case code(err) == sqlite3.SQLITE_FULL, code(err) == sqlite3.SQLITE_IOERR:
		err = fmt.Errorf("%w; check the disk and its free space", err)
	}
	return fmt.Errorf("sqlite: %q: %w", s.path, err)
}

// code returns SQLite's primary result code for err, or 0 if it has none.
func code(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}
