package cli

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/cmd/superstep/internal/runs"
)

// An env is what every command shares. Flags fill it in after the commands have
// been built, so only a command's action or completion may read it.
type env struct {
	console
	home homeFlags
}

func (e *env) catalog() catalog { return catalog{e.home} }

func (e *env) connector() connector { return connector{dir: e.home.dir, warn: e.warn} }

// withHome calls use with the store open.
func (e *env) withHome(ctx context.Context, missing runs.IfMissing, use func(*runs.Home) error) error {
	keys, err := storeKeys()
	if err != nil {
		return err
	}
	home, err := runs.Open(ctx, e.home.dir, cmp.Or(e.home.postgres, os.Getenv(postgresEnv)), keys, missing)
	if err != nil {
		return err
	}
	defer func() {
		if err := home.Close(); err != nil {
			e.warn(err)
		}
	}()
	return use(home)
}

// withRun calls use with a stored run.
func (e *env) withRun(ctx context.Context, id string, use func(*runs.Home, *runs.Run) error) error {
	return e.withHome(ctx, runs.ReadAsEmpty, func(home *runs.Home) error {
		run, err := home.Get(ctx, id)
		if err != nil {
			return err
		}
		return use(home, run)
	})
}

const (
	defaultDir  = ".superstep"
	postgresEnv = "SUPERSTEP_POSTGRES"
)

// homeFlags say where workflows, settings and runs are kept.
type homeFlags struct {
	dir      string
	postgres string
}

func (f *homeFlags) register(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&f.dir, "dir", defaultDir, "the `folder` for workflows, settings and runs")
	flags.StringVar(&f.postgres, "postgres", "", "keep runs in the PostgreSQL database at this `DSN`, or at $"+postgresEnv+", and not in SQLite")
	must(root.MarkPersistentFlagDirname("dir"))
}

// commandLine returns a command to type that works on the same store as this one.
func (f *homeFlags) commandLine(words ...string) string {
	line := "superstep"
	for _, word := range words {
		line += " " + quote(word)
	}
	if f.dir != defaultDir {
		line += " --dir " + quote(f.dir)
	}
	if f.dsnIsSecret() {
		line += ` --postgres "$` + postgresEnv + `"`
	} else if f.postgres != "" {
		line += " --postgres " + quote(f.postgres)
	}
	return line
}

// dsnIsSecret reports whether --postgres was given a DSN that must not be printed.
func (f *homeFlags) dsnIsSecret() bool { return f.postgres != "" && mayHoldPassword(f.postgres) }

func mayHoldPassword(dsn string) bool {
	u, err := url.Parse(dsn)
	if err != nil {
		return true
	}
	_, has := u.User.Password()
	return has || strings.Contains(strings.ToLower(dsn+u.Query().Encode()), "password")
}

var plainWord = regexp.MustCompile(`^[\w./:=@+-]+$`)

// quote makes one word of it for the shell.
func quote(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case runtime.GOOS == "windows":
		return `"` + word + `"`
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
