package otel

import (
	"go.opentelemetry.io/otel/attribute"
)

// The attributes for which the conventions have no name.
const (
	keyOutcome    = attribute.Key("superstep.outcome")
	keyRun        = attribute.Key("superstep.run")
	keyInterrupts = attribute.Key("superstep.interrupts")
	keyState      = attribute.Key("superstep.state")

	keyNode    = attribute.Key("superstep.node")
	keyStep    = attribute.Key("superstep.step")
	keyAttempt = attribute.Key("superstep.attempt")
	keyTask    = attribute.Key("superstep.task.key")
	keyWaited  = attribute.Key("superstep.waited")
	keyUpdate  = attribute.Key("superstep.update")

	keyCall    = attribute.Key("superstep.call.key")
	keyStatus  = attribute.Key("superstep.call.status")
	keyAction  = attribute.Key("superstep.call.action")
	keyBy      = attribute.Key("superstep.call.by")
	keyReason  = attribute.Key("superstep.call.reason")
	keyOmitted = attribute.Key("superstep.messages.omitted")

	keyErrorCode     = attribute.Key("superstep.provider.error_code")
	keyRequestID     = attribute.Key("superstep.provider.request_id")
	keyProviderCalls = attribute.Key("superstep.provider.calls")
)

const maxName = 256

// named appends an attribute that holds a name or an ID, unless that is empty.
func named(attrs []attribute.KeyValue, key attribute.Key, name string) []attribute.KeyValue {
	if name == "" {
		return attrs
	}
	return append(attrs, key.String(clip(name, maxName)))
}

func spanName(operation, subject string) string {
	if subject == "" {
		return operation
	}
	return operation + " " + clip(subject, maxName)
}
