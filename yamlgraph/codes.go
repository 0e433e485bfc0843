package yamlgraph

// Code names a kind of finding. It is also an error, so that
// errors.Is(err, CodeUnknownNode) asks whether a file failed for that reason.
type Code string

// Error returns the code itself.
func (c Code) Error() string { return string(c) }

// Codes of the schema stage. CodeUnknownField is a warning there.
const (
	CodeYAMLParseError     Code = "YAML_PARSE_ERROR"
	CodeSchemaError        Code = "SCHEMA_ERROR"
	CodeUnsafeArtifactPath Code = "UNSAFE_ARTIFACT_PATH"
	CodeReservedNodeID     Code = "RESERVED_NODE_ID"
	CodeDuplicateNodeID    Code = "DUPLICATE_NODE_ID"
	CodeUnknownField       Code = "UNKNOWN_FIELD"
)

// Errors of the structure stage.
const (
	CodeUnknownNode                  Code = "UNKNOWN_NODE"
	CodeInvalidCondition             Code = "INVALID_CONDITION"
	CodeNoEntryNode                  Code = "NO_ENTRY_NODE"
	CodeMultipleEntryNodes           Code = "MULTIPLE_ENTRY_NODES"
	CodeHITLGatingViolation          Code = "HITL_GATING_VIOLATION"
	CodeForceToolExcluded            Code = "FORCE_TOOL_EXCLUDED"
	CodeInterruptNoCheckpointer      Code = "INTERRUPT_NO_CHECKPOINTER"
	CodeStateSchemaMergeTypeMismatch Code = "STATE_SCHEMA_MERGE_TYPE_MISMATCH"
	CodeParallelStateSchemaMissing   Code = "PARALLEL_STATE_SCHEMA_MISSING"
	CodeStateKeyUndeclared           Code = "STATE_KEY_UNDECLARED"
	CodeParallelBranchCount          Code = "PARALLEL_BRANCH_COUNT"
	CodeParallelGroupInvalid         Code = "PARALLEL_GROUP_INVALID"
)

// Errors of the flow stage.
const (
	CodeFinalizeUnreachable        Code = "FINALIZE_UNREACHABLE"
	CodeUnreachableNode            Code = "UNREACHABLE_NODE"
	CodeJudgeRouteCoverageError    Code = "JUDGE_ROUTE_COVERAGE_ERROR"
	CodeUnboundedCycle             Code = "UNBOUNDED_CYCLE"
	CodeForceToolNoBudget          Code = "FORCE_TOOL_NO_BUDGET"
	CodeBudgetInconsistent         Code = "BUDGET_INCONSISTENT"
	CodeParallelMetadataDropped    Code = "PARALLEL_METADATA_DROPPED"
	CodeParallelFinalizeBeforeJoin Code = "PARALLEL_FINALIZE_BEFORE_JOIN"
	CodeParallelFanoutInvalid      Code = "PARALLEL_FANOUT_INVALID"
	CodeParallelFaninInvalid       Code = "PARALLEL_FANIN_INVALID"
	CodeParallelSideEffectTool     Code = "PARALLEL_SIDE_EFFECT_TOOL"
	CodeParallelArtifactConflict   Code = "PARALLEL_ARTIFACT_CONFLICT"
	CodeUnusableArtifactPath       Code = "UNUSABLE_ARTIFACT_PATH"
)

// Warnings of the flow stage.
const (
	CodePlanEdgeUngated               Code = "PLAN_EDGE_UNGATED"
	CodeBudgetSumExceedsCap           Code = "BUDGET_SUM_EXCEEDS_CAP"
	CodeFinalizeArtifactUnproduced    Code = "FINALIZE_ARTIFACT_UNPRODUCED"
	CodeParallelNondeterministicMerge Code = "PARALLEL_NONDETERMINISTIC_MERGE"
)

// Codes of the host stage.
const (
	CodeMissingFunc  Code = "MISSING_FUNC"
	CodeMissingCache Code = "MISSING_CACHE"
	CodeMissingTool  Code = "MISSING_TOOL"
	CodeMisspeltTool Code = "MISSPELT_TOOL"
)

// Stage is a step of validation: 1 is schema, 2 structure, 3 flow and 4 host. [Load]
// runs the first three, and [Workflow.CheckHost] the last. An error in one stage stops
// the later ones.
type Stage int

const (
	stageSchema    Stage = iota + 1 // syntax, and each field alone
	stageStructure                  // names, and fields that must agree
	stageFlow                       // paths, loops, budgets and parallel groups
	stageHost                       // what the running program has to supply
)

// String returns the stage's name.
func (s Stage) String() string {
	switch s {
	case stageSchema:
		return "schema"
	case stageStructure:
		return "structure"
	case stageFlow:
		return "flow"
	case stageHost:
		return "host"
	default:
		return "unknown"
	}
}
