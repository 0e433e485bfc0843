# yaml-language-server: $schema=../../yamlgraph/workflow.schema.json
#
# Two paths of different length lead to `gap_analysis`: one through the group of
# rivals, and one through `buyers`. It waits for both, and runs once.
id: marketing.competitor_positioning
version: 1
category: marketing
description: Profile three kinds of rival and the buyers, find the gap, and write a positioning statement.

state_schema:
  rivals: {type: list, merge: append_list}
  needs: {type: list, merge: append_list}
  gap: {type: string, merge: last_write}

defaults:
  max_iterations: 2
  max_total_tool_calls: 30
  max_web_search_calls: 0

parallel_groups:
  - id: profiles
    branches: [leader, challenger, workaround]
    join: compare

nodes:
  - id: scope
    kind: llm
    prompt:
      system_append: |
        From the task, name the product, its market leader, its newest challenger,
        and what people do when they buy nothing.

  - &profile
    id: leader
    kind: llm
    prompt:
      system_append: Profile the market leader by promise, price and weak spot. Mark what you are unsure of.
    writes_state: [rivals]

  - <<: *profile
    id: challenger
    prompt:
      system_append: Profile the challenger by promise, price and weak spot. Mark what you are unsure of.

  - <<: *profile
    id: workaround
    prompt:
      system_append: Profile doing without any product, by what it costs and where it breaks down.

  - id: compare
    kind: llm
    prompt:
      system_append: Put the three profiles into one table.
    reads_state: [rivals]
    artifacts: {primary: comparison.md}

  - id: buyers
    kind: llm
    prompt:
      system_append: List what buyers need, in their own words, most pressing first.
    writes_state: [needs]

  - id: gap_analysis
    kind: llm
    prompt:
      system_append: Find the most pressing need that the product meets and no rival does.
    reads_state: [rivals, needs]
    writes_state: [gap]

  - id: position
    kind: llm
    prompt:
      system_append: Write one paragraph that says whom the product is for and why it wins, then three proofs.
    reads_state: [gap]
    artifacts: {primary: positioning.md}

  - id: swap_test
    kind: judge
    judge:
      schema: evaluator_v1
      route_values: [finalize, sharpen]
    prompt:
      system_append: Put each rival's name into the statement. If it still holds for any of them, choose sharpen.
    reads_state: [rivals]

  - id: sharpen
    kind: llm
    prompt:
      system_append: Replace every claim that a rival could also make, and reply with the whole statement.
    reads_state: [rivals, gap]
    artifacts: {primary: positioning.md}

edges:
  - {from: scope, to: leader, when: true}
  - {from: scope, to: challenger, when: true}
  - {from: scope, to: workaround, when: true}
  - {from: scope, to: buyers, when: true}
  - {from: leader, to: compare, when: true}
  - {from: challenger, to: compare, when: true}
  - {from: workaround, to: compare, when: true}
  - {from: compare, to: gap_analysis, when: true}
  - {from: buyers, to: gap_analysis, when: true}
  - {from: gap_analysis, to: position, when: true}
  - {from: position, to: swap_test, when: true}
  - {from: swap_test, to: finalize, when: judge.route == finalize}
  - {from: swap_test, to: sharpen, when: judge.route == sharpen}
  - {from: sharpen, to: swap_test, when: true}

finalize:
  artifact: positioning.md
