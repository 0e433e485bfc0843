package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/superstep/superstep/internal/termtext"
	"github.com/superstep/superstep/yamlgraph"
)

// A console is where a command writes: results to out, and all else to err.
type console struct {
	out, err io.Writer
	format   string // of results: text or json
}

// formatted gives a command the flag that [console.print] heeds.
func (c *console) formatted(cmd *cobra.Command) *cobra.Command {
	enumFlag(cmd, &c.format, "format", "how to print the result", "text", "json")
	return cmd
}

// print writes value as JSON, or calls text.
func (c *console) print(value any, text func(printer)) error {
	if c.format == "json" {
		return c.printJSON(value)
	}
	text(printer{c.out})
	return nil
}

func (c *console) printJSON(value any) error {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := c.out.Write(termtext.JSON(b.Bytes()))
	return err
}

// notef says something that is no part of the result.
func (c *console) notef(format string, args ...any) { printer{c.err}.linef(format, args...) }

func (c *console) warn(err error) { c.notef("warning: %v", err) }

func (c *console) warnOfFindings(report yamlgraph.Report) {
	for _, finding := range report.Warnings {
		fmt.Fprintf(c.err, "warning: %s\n", finding)
	}
}

// A checkedWriter keeps the first error, so that lost output is not a success.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	if c.err == nil {
		c.err = err
	}
	return n, err
}
