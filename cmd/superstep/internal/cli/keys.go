package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/checkpoint/encrypted"
	"github.com/superstep/superstep/cmd/superstep/internal/runs"
)

// storeKeys returns the keys in the environment, the one to write with first. A
// variable that is set but empty is refused, since a secret that failed to load must
// not turn encryption off.
func storeKeys() ([]encrypted.Key, error) {
	list, set := os.LookupEnv(runs.KeyEnv)
	if !set {
		return nil, nil
	}
	var keys []encrypted.Key
	for text := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(text) == "plaintext" {
			keys = append(keys, encrypted.Plaintext())
			continue
		}
		key, err := encrypted.ParseKey(text)
		if err != nil {
			return nil, usagef("$%s: %w", runs.KeyEnv, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func runsRekeyCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use: "rekey", Short: "Encrypt the whole store with the first key in $" + runs.KeyEnv, Args: cobra.NoArgs,
		Long: "Rewrite every run, served thread and memory item with the first key in $" + runs.KeyEnv + ", after which the others can go.\n\n" +
			"Runs in progress are waited for. If it is cut off, nothing is lost: run it again.",
		Example: "  " + runs.KeyEnv + `="$NEW,$OLD" superstep runs rekey` + "\n  " + runs.KeyEnv + `="$NEW,plaintext" superstep runs rekey`,
	}
	return leaf(cmd, func(ctx context.Context, _ []string) error {
		keys, err := storeKeys()
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			return usagef(`set $%s to the new key, a comma, and the old key or "plaintext"`, runs.KeyEnv)
		}
		err = runs.Rekey(ctx, e.home.dir, cmp.Or(e.home.postgres, os.Getenv(postgresEnv)), keys)
		if err != nil {
			return err
		}
		e.notef("The store now needs only the first key.")
		return nil
	})
}
