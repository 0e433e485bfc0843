package yamlgraph

import (
	"fmt"
	"strings"
)

// form is the kind of value that a field takes.
type form int

const (
	formText         form = iota // any string
	formLabel                    // a string that is not empty
	formName                     // a string spelled like a node id
	formPath                     // a string that names an artifact
	formChoice                   // one of a few strings
	formCondition                // a string, or true
	formCheckpointer             // one of a few strings, or a boolean
	formBool
	formInteger
	formFraction // a number from 0 to 1
	formList
	formTable  // a map whose keys the author chooses
	formRecord // a map with fixed keys
)

// field describes one value of the format. The decoder and the JSON Schema both
// read this description, so they cannot drift apart.
type field struct {
	name     string
	doc      string
	form     form
	required bool
	least    int      // the lowest integer, or the fewest items
	distinct bool     // a list may not repeat an item
	choices  []string // of a formChoice or formCheckpointer
	item     *field   // of a list or table
	fields   []field  // of a record
}

const (
	defaultPassThreshold = 0.85
	judgeSchema          = "evaluator_v1"
	minBranches          = 2
	maxBranches          = 8
)

func choices[T ~string](values ...T) []string {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = string(v)
	}
	return names
}

func workflowField() *field {
	return &field{form: formRecord, doc: "A superstep workflow.", fields: []field{
		{name: "id", form: formLabel, required: true, doc: "The workflow's name, by custom category.name."},
		{name: "version", form: formInteger, least: 1, required: true, doc: "The file's version, from 1."},
		{name: "category", required: true, doc: "A free label for grouping workflows."},
		{name: "description", required: true, doc: "What the workflow does."},
		{name: "defaults", form: formRecord, doc: "Limits on a whole run.", fields: []field{
			{name: "max_iterations", form: formInteger, least: 1, doc: "The most verdicts from each judge. A file with a loop needs it."},
			{name: "max_total_tool_calls", form: formInteger, doc: "The most tool calls in a run."},
			{name: "max_web_search_calls", form: formInteger, doc: "The most web.search calls in a run."},
			{name: "pass_threshold", form: formFraction, doc: "The pass mark that judges are told, by default 0.85."},
			{name: "dedupe_web_search", form: formBool, doc: "Whether to skip a query that the run has already made."},
		}},
		{name: "checkpointer", form: formCheckpointer, choices: []string{"true", "false", "memory", "sqlite"}, doc: "Any value but false permits interrupts."},
		{name: "state_schema", form: formTable, doc: "The keys of the state that nodes share.", item: &field{form: formRecord, fields: []field{
			{
				name: "type", form: formChoice, required: true, doc: "The type of the key's value.",
				choices: choices(typeString, typeInteger, typeFloat, typeList, typeDict),
			},
			{
				name: "merge", form: formChoice, required: true, doc: "How a write combines with the value.",
				choices: choices(mergeAppendList, mergeSumInt, mergeConcatStr, mergeLastWrite, mergeFirstWrite),
			},
		}}},
		{name: "parallel_groups", form: formList, doc: "Sets of nodes that run side by side.", item: &field{form: formRecord, fields: []field{
			{name: "id", form: formLabel, required: true, doc: "The group's name."},
			{name: "branches", form: formList, item: &field{}, required: true, doc: "The ids of 2 to 8 nodes."},
			{name: "join", required: true, doc: "The id of the node that waits for all branches."},
		}}},
		{name: "nodes", form: formList, least: 1, required: true, item: nodeField(), doc: "The steps."},
		{name: "edges", form: formList, least: 1, required: true, doc: "The transitions.", item: &field{form: formRecord, fields: []field{
			{name: "from", required: true, doc: "The id of the node that the edge leaves."},
			{name: "to", required: true, doc: "The id of the next node, or finalize."},
			{name: "when", form: formCondition, required: true, doc: "One of: " + conditionForms + "."},
		}}},
		{name: "finalize", form: formRecord, required: true, doc: "The end of a run.", fields: []field{
			{name: "artifact", form: formPath, required: true, doc: "The result file, inside the run's artifacts folder."},
		}},
	}}
}

const conditionForms = "true, approvals_resolved, judge.route == NAME, or judge.score with >=, >, <=, < or == and a decimal from 0 to 1"

func nodeField() *field {
	return &field{form: formRecord, fields: []field{
		{name: "id", form: formName, required: true, doc: "The node's name, unique in the file."},
		{name: "kind", form: formChoice, choices: choices(KindLLM, KindJudge, KindFunc), required: true, doc: "What does the work: a model, a judging model, or Go code."},
		{name: "func", form: formLabel, doc: "The name under which the host registered a func node's code, by default the node's id."},
		{name: "runner", form: formRecord, doc: "How the node runs.", fields: []field{
			{name: "mode", form: formChoice, choices: choices(ModeExecute, ModePlan), doc: "With plan, every tool call waits for approval. The default is execute."},
			{name: "force_tool", form: formLabel, doc: "The one tool that the node must propose. It needs mode: plan and a budget."},
			{name: "min_proposals", form: formInteger, doc: "The fewest calls to propose: by default 1 with force_tool, and otherwise 0."},
			{name: "max_loops", form: formInteger, least: 1, doc: "The most times that the node runs in one run."},
			{name: "max_tokens", form: formInteger, least: 1, doc: "The most tokens in one reply, reasoning included."},
			{name: "exclude_tools", form: formList, item: &field{}, doc: "Tools that the node may not use."},
		}},
		{name: "prompt", form: formRecord, doc: "What the model is told.", fields: []field{
			{name: "system_append", doc: "Text added to the system prompt."},
		}},
		{name: "guardrails", form: formRecord, doc: "Limits on this node.", fields: []field{
			{name: "tool_call_budget", form: formTable, item: &field{form: formInteger}, doc: "The most calls of each tool, over all of the node's visits."},
		}},
		{name: "artifacts", form: formRecord, doc: "Files that the node produces.", fields: []field{
			{name: "primary", form: formPath, doc: "The file that receives the node's output."},
		}},
		{name: "judge", form: formRecord, doc: "A judge's verdict.", fields: []field{
			{name: "schema", form: formChoice, choices: []string{judgeSchema}, required: true, doc: "The shape of the verdict."},
			{name: "route_values", form: formList, least: 1, distinct: true, item: &field{form: formName}, required: true, doc: "The routes that the judge may choose."},
		}},
		{name: "reads_outputs", form: formList, item: &field{}, doc: "The ids of the other nodes whose outputs this one is given, by default all."},
		{name: "reads_state", form: formList, item: &field{}, doc: "The state keys that the node is given."},
		{name: "writes_state", form: formList, item: &field{}, doc: "The state keys that the node may write."},
		{name: "cache_seconds", form: formInteger, least: 1, doc: "How long the node's result serves later runs that give it the same."},
		{name: "interrupt_before", form: formBool, doc: "Whether to pause before the node runs."},
		{name: "interrupt_after", form: formBool, doc: "Whether to pause once the node has run."},
	}}
}

// ban is a field, or one value of it, that a kind of node may not have.
type ban struct {
	path []string
	only string // the banned value; empty bans all
}

func (k Kind) bans() []ban {
	whole := func(path ...string) ban { return ban{path: path} }
	switch k {
	case KindLLM:
		return []ban{whole("judge"), whole("func")}
	case KindJudge:
		return []ban{whole("func"), whole("writes_state"), whole("cache_seconds"), whole("runner", "force_tool"), {[]string{"runner", "mode"}, string(ModePlan)}}
	case KindFunc:
		return []ban{
			whole("judge"), whole("prompt"), whole("guardrails"), whole("runner", "mode"),
			whole("runner", "force_tool"), whole("runner", "min_proposals"), whole("runner", "exclude_tools"), whole("runner", "max_tokens"),
		}
	default:
		return nil
	}
}

func (f *field) names() []string {
	names := make([]string, len(f.fields))
	for i := range f.fields {
		names[i] = f.fields[i].name
	}
	return names
}

// homes lists the places below f where a field called name belongs.
func (f *field) homes(name, path string) []string {
	switch f.form {
	case formList:
		return f.item.homes(name, path+"[]")
	case formTable:
		return f.item.homes(name, path+".KEY")
	default:
		var homes []string
		for i := range f.fields {
			below := strings.TrimPrefix(path+"."+f.fields[i].name, ".")
			if f.fields[i].name == name {
				homes = append(homes, below)
			}
			homes = append(homes, f.fields[i].homes(name, below)...)
		}
		return homes
	}
}

// expected completes the sentence "it must be".
func (f *field) expected() string {
	switch f.form {
	case formLabel:
		return "text that is not blank"
	case formName:
		return "a name of ASCII letters, digits, _ and - that starts with a letter or _"
	case formPath:
		return "a relative path"
	case formChoice, formCheckpointer:
		return "one of " + strings.Join(f.choices, ", ")
	case formCondition:
		return "a condition such as true"
	case formBool:
		return "true or false"
	case formInteger:
		return fmt.Sprintf("a whole number of %d or more", f.least)
	case formFraction:
		return "a number from 0 to 1"
	case formList:
		return "a list"
	case formTable:
		return "a map from each name to " + f.item.expected()
	case formRecord:
		return "a map (" + strings.Join(f.names(), ", ") + ")"
	default:
		return "text"
	}
}
