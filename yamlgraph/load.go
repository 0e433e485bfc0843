package yamlgraph

import (
	"fmt"
	"io"
	"io/fs"
)

// The limits of a file. One that passes any of them gets [CodeYAMLParseError].
const (
	maxFileSize    = 4 << 20   // bytes of UTF-8 with LF line ends
	maxSeparators  = 500_000   // see checkSeparators
	maxDepth       = 64        // lists and maps inside each other, aliases followed
	maxAliasValues = 1_000_000 // keys and values that aliases add
	maxAliasText   = 32 << 20  // bytes of text that aliases add

	// maxEncodedSize leaves room for maxFileSize in the bulkiest encoding:
	// UTF-32 with a byte order mark and CRLF.
	maxEncodedSize = 8*maxFileSize + 4
)

// Load parses and validates a workflow. The name only labels findings. If the
// file has errors, the error is an [*InvalidError]; otherwise any warnings are
// in the workflow's Report. Load reads no other file and runs no code.
func Load(name string, source []byte) (*Workflow, error) {
	c := newCollector(name)
	w := validate(c, source)
	if c.report.Stage == stageFlow {
		checkPaths(c, w)
	}
	return finishLoad(c, w)
}

// Load returns the workflow as it was when its run began. A run that is under way has
// to open, so this leaves out the checks that an earlier release did not make: of
// artifacts' paths, and of the spelling of tools in safeguards.
func (o Origin) Load() (*Workflow, error) {
	c := newCollector(o.File)
	w, err := finishLoad(c, validate(c, []byte(o.Source)))
	if err != nil {
		return nil, err
	}
	w.underWay = true
	return w, nil
}

// finishLoad returns w ready for use, unless c has errors.
func finishLoad(c *collector, w *Workflow) (*Workflow, error) {
	report := c.finish()
	if err := report.Err(); err != nil {
		return nil, err
	}
	w.Report, w.text = report, c.text
	w.channels = newChannelSet(w)
	return w, nil
}

// LoadFS is [Load] for the named file of fsys. A file that cannot be read gives
// the file system's error, wrapped, and not an [*InvalidError].
func LoadFS(fsys fs.FS, name string) (*Workflow, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, fmt.Errorf("load workflow: %w", err)
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, maxEncodedSize+1))
	if err != nil {
		return nil, fmt.Errorf("load workflow: %w", err)
	}
	return Load(name, source)
}

// validate runs the stages until one fails. Its result is whole only if none does.
func validate(c *collector, source []byte) *Workflow {
	readText(c, source)
	if c.failed() {
		return nil
	}
	document := parse(c)
	if c.failed() {
		return nil
	}
	w := buildWorkflow(c, decode(c, document))
	if c.failed() {
		return nil
	}
	v := newValidator(c, w)
	c.report.Stage = stageStructure
	v.checkStructure()
	if c.failed() {
		return nil
	}
	c.report.Stage = stageFlow
	v.checkFlow()
	return w
}
