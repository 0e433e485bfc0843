# yaml-language-server: $schema=../../yamlgraph/workflow.schema.json
#
# Three branches run side by side. Two finish while `web` waits for approval,
# and are not run again on resume. `brief` then runs once, with all their writes.
id: research.parallel
version: 1
category: research
description: Answer a question from the web, your own files and a devil's advocate at once.

state_schema:
  evidence: {type: list, merge: append_list}
  objections: {type: list, merge: append_list}
  sources_read: {type: integer, merge: sum_int}

defaults:
  max_iterations: 3
  max_total_tool_calls: 30
  max_web_search_calls: 4
  dedupe_web_search: true

parallel_groups:
  - id: gather
    branches: [web, files, sceptic]
    join: brief

nodes:
  - id: frame
    kind: llm
    runner: &offline
      exclude_tools: [web.search, web.fetch, file.write]
    prompt:
      system_append: Split the question into at most four parts, and say what evidence would settle each.

  - id: web
    kind: llm
    runner: {mode: plan, force_tool: web.search, min_proposals: 2}
    guardrails:
      tool_call_budget: {web.search: 4}
    prompt:
      system_append: Add one item of evidence per fact, with its address. Count the sources that you used.
    writes_state: [evidence, sources_read]

  - id: files
    kind: llm
    runner: *offline
    prompt:
      system_append: |
        Search the local files. Add one item of evidence per fact, with its path,
        and count the files that you used. Finding nothing is a fine answer.
    writes_state: [evidence, sources_read]

  - id: sceptic
    kind: llm
    runner: *offline
    prompt:
      system_append: Give the three strongest objections to the obvious answer.
    writes_state: [objections]

  - id: brief
    kind: llm
    runner: *offline
    prompt:
      system_append: |
        Write a one-page brief: the answer, the evidence for it, and which
        objections still stand. Say where the sources disagree.
    reads_state: [evidence, objections, sources_read]
    artifacts: {primary: brief.md}

  - id: review
    kind: judge
    judge:
      schema: evaluator_v1
      route_values: [finalize, tighten]
    prompt:
      system_append: Choose tighten if the brief is surer than its evidence, or passes over an objection.
    reads_state: [evidence, objections]

  - id: tighten
    kind: llm
    runner: *offline
    prompt:
      system_append: Act on each of the reviewer's suggestions, and reply with the whole brief.
    reads_state: [evidence, objections]
    artifacts: {primary: brief.md}

edges:
  - {from: frame, to: web, when: true}
  - {from: frame, to: files, when: true}
  - {from: frame, to: sceptic, when: true}
  - {from: web, to: brief, when: approvals_resolved}
  - {from: files, to: brief, when: true}
  - {from: sceptic, to: brief, when: true}
  - {from: brief, to: review, when: true}
  - {from: review, to: finalize, when: judge.route == finalize}
  - {from: review, to: tighten, when: judge.route == tighten}
  - {from: tighten, to: review, when: true}

finalize:
  artifact: brief.md
