package postgres

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/superstep/superstep/internal/expect"
)

func wantNoSecret(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
	for ; err != nil; err = errors.Unwrap(err) {
		if text := fmt.Sprintf("%v %+v %#v", err, err, err); strings.Contains(text, "s3cret") {
			t.Errorf("the password shows in %s", text)
		}
	}
}

func TestBadDSNsKeepThePasswordOut(t *testing.T) {
	for dsn, want := range map[string]string{
		" \n":                                       "empty",
		"postgres://u:p@s3cret@db/x":                "percent-encoded",
		"postgres://u:123/s3cret@db/x":              "percent-encoded",
		"postgres://u:s3cret/p@db/x":                "percent-encoded",
		"postgres://u:1/s3cret?a@db/x?sslmode=a":    "malformed",
		"postgres://u:s3cret%zz@db/x":               "percent-encoded",
		"postgres://u:s3cret/x":                     "invalid port",
		"postgress://u:s3cret@db/x":                 "malformed",
		"postgress://u:s3cret@db/x?sslmode=require": "malformed",
		"host=db password=my s3cret":                "malformed",
		"host=db password='s3cret":                  "malformed",
		"host=db password = s3cret sslmode=maybe":   "sslmode",
		"postgres://u:s3cret@db/x?pool_max_conns=0": "pool_max_conns",
	} {
		t.Run(dsn, func(t *testing.T) {
			_, err := parseDSN(dsn)
			wantNoSecret(t, err, want)
		})
	}
}

func TestWrongPasswordIsNotShown(t *testing.T) {
	_, err := Open(t.Context(), server.DSN(t)+"&password=s3cret")
	wantNoSecret(t, err, "authentication failed")
}

func TestGoodDSNs(t *testing.T) {
	for _, dsn := range []string{
		"\ufeffpostgres://me%40corp:p%2F%40@db/x\r\n",
		"postgresql://db/x?user=me@corp&password=p/@",
		"host=db dbname=x user=me@corp password='p/@' app.tenant=7",
	} {
		config, err := parseDSN(dsn)
		expect.NoError(t, err)
		if c := config.ConnConfig; c.Host != "db" || c.Database != "x" || c.User != "me@corp" || c.Password != "p/@" {
			t.Errorf("%q gives %s, %s, %s, %s", dsn, c.Host, c.Database, c.User, c.Password)
		}
	}
}
