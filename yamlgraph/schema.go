package yamlgraph

import "slices"

// JSONSchema returns a JSON Schema (draft-07) of the format, for editors. It
// covers single fields and the grammar of conditions; what relates nodes and
// edges to each other only [Load] can check. The file workflow.schema.json
// beside this package holds the same text.
func JSONSchema() ([]byte, error) {
	head := object{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "superstep workflow"}}
	return append(head, workflowField().schema(false)...).indented()
}

func (f *field) schema(nullable bool) object {
	var s object
	add := func(name string, value any) { s = append(s, member{name, value}) }
	is := func(types ...string) {
		if nullable {
			types = append(types, "null")
		}
		if len(types) == 1 {
			add("type", types[0])
		} else {
			add("type", types)
		}
	}
	if f.doc != "" {
		add("description", f.doc)
	}
	switch f.form {
	case formText:
		is("string")
	case formLabel:
		is("string")
		add("pattern", `\S`)
	case formName:
		is("string")
		add("pattern", nameSyntax.String())
	case formPath:
		is("string")
		add("not", object{{"type", "string"}, {"pattern", unsafePathPattern}})
	case formChoice, formCheckpointer:
		var values []any
		for _, choice := range f.choices {
			values = append(values, choice)
		}
		if f.form == formCheckpointer {
			values = append(values, true, false)
		}
		if nullable {
			values = append(values, nil)
		}
		add("enum", values)
	case formCondition:
		add("anyOf", []object{{{"const", true}}, {{"type", "string"}, {"pattern", conditionPattern}}})
		add("examples", []string{"true", "approvals_resolved", "judge.route == finalize", "judge.score >= 0.85"})
	case formBool:
		is("boolean")
	case formInteger:
		is("integer")
		add("minimum", f.least)
	case formFraction:
		is("number")
		add("minimum", 0)
		add("maximum", 1)
	case formList:
		is("array")
		if f.least > 0 {
			add("minItems", f.least)
		}
		if f.distinct {
			add("uniqueItems", true)
		}
		item := f.item.schema(false)
		if f.name == "nodes" {
			item = append(item, member{"allOf", nodeRules()})
		}
		add("items", item)
	case formTable:
		is("object")
		add("propertyNames", object{{"minLength", 1}})
		add("additionalProperties", f.item.schema(false))
	case formRecord:
		is("object")
		var properties object
		var required []string
		for _, child := range f.fields {
			properties = append(properties, member{child.name, child.schema(!child.required)})
			if child.required {
				required = append(required, child.name)
			}
		}
		add("properties", properties)
		if required != nil {
			add("required", required)
		}
		add("additionalProperties", false)
	}
	return s
}

// nodeRules says in JSON Schema what buildNodes and checkKind check of one node.
func nodeRules() []object {
	at := func(rule object, path ...string) object {
		for _, name := range slices.Backward(path) {
			rule = object{{"properties", object{{name, rule}}}}
		}
		return rule
	}
	not := func(value string) object { return object{{"not", object{{"const", value}}}} }
	rules := []object{at(not(Finalize), "id")}
	for _, kind := range []Kind{KindLLM, KindJudge, KindFunc} {
		var then []object
		for _, b := range kind.bans() {
			rule := object{{"type", "null"}}
			if b.only != "" {
				rule = not(b.only)
			}
			then = append(then, at(rule, b.path...))
		}
		if kind == KindJudge {
			then = append(then, object{{"required", []string{"judge"}}}, at(object{{"type", "object"}}, "judge"))
		}
		rules = append(rules, object{
			{"if", append(at(object{{"const", kind}}, "kind"), member{"required", []string{"kind"}})},
			{"then", object{{"allOf", then}}},
		})
	}
	return rules
}
