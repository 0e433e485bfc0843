package temporal

// For the tests that look into Temporal.
const WorkflowType = workflowType

var Drive = drive

func (t *Thread) WorkflowID() string { return t.c.workflowID(t.id) }
