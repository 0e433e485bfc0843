// Package yamlgraph loads workflows from YAML files in EulerAgent's Pattern and
// Graph format. It is optional: no other package of the library imports it.
//
// [Load] and [LoadFS] validate a file in three stages and return a [Workflow]
// with every default filled in. A file with errors gives an [*InvalidError].
// Either way there is a [Report], in which each [Finding] has a [Code], a line
// and column, the offending line and a fix.
//
// [Workflow.Compile] makes an ordinary graph of it, with the model, tools and
// funcs of a [Host]. [Workflow.Input] starts a run and [ReadRun] reads its result.
// Pauses, approvals, budgets and storage are those of packages graph, hitl and budget.
//
// A file is only data. It cannot include another file or reach Go code, other
// than the tools and funcs that its [Host] names.
//
// docs/yaml.md describes the format, its limits and every code.
package yamlgraph
