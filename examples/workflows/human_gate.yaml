# yaml-language-server: $schema=../../yamlgraph/workflow.schema.json
#
# status_update.md is written only once you accept it, with any edits that you
# make. If you reject it, the run ends as rejected.
id: ops.incident_update
version: 1
category: ops
description: Turn incident notes into a public status update that a person signs off.

defaults:
  max_total_tool_calls: 8
  max_web_search_calls: 0

nodes:
  - id: draft
    kind: llm
    runner:
      exclude_tools: [file.write, web.search, web.fetch]
    prompt:
      system_append: |
        In under 150 words, tell customers what broke, whom it affects, what they
        can do meanwhile and when they will hear next. Leave out host names,
        people's names and any cause that the notes do not confirm.
    artifacts:
      primary: draft.md

  - id: approve
    kind: llm
    runner:
      mode: plan
      force_tool: file.write
      max_loops: 1
    guardrails:
      tool_call_budget:
        file.write: 1
    prompt:
      system_append: Ask to write the draft, word for word, to status_update.md.
    artifacts:
      primary: status_update.md

edges:
  - {from: draft, to: approve, when: true}
  - {from: approve, to: finalize, when: approvals_resolved}

finalize:
  artifact: status_update.md
