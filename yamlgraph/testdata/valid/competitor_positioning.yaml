# gap_analysis has two incoming
# paths of different length and must run once, after both.
id: graph.competitor_positioning
version: 1
category: marketing
description: Study three competitors and the market, then write a positioning report.

state_schema:
  competitor_data: {type: list, merge: append_list}
  market_size: {type: integer, merge: sum_int}
  positioning_report: {type: string, merge: last_write}

defaults:
  max_iterations: 3
  max_total_tool_calls: 80

parallel_groups:
  - id: competitor_research
    branches: [competitor_a, competitor_b, competitor_c]
    join: merge_competitors

nodes:
  - id: strategy_plan
    kind: llm
    runner: {mode: execute}
  - id: competitor_a
    kind: llm
    runner: {mode: execute}
    writes_state: [competitor_data, market_size]
  - id: competitor_b
    kind: llm
    runner: {mode: execute}
    writes_state: [competitor_data, market_size]
  - id: competitor_c
    kind: llm
    runner: {mode: execute}
    writes_state: [competitor_data, market_size]
  - id: merge_competitors
    kind: llm
    runner: {mode: execute}
    reads_state: [competitor_data, market_size]
  - id: market_analysis
    kind: llm
    runner: {mode: execute}
  - id: gap_analysis
    kind: llm
    runner: {mode: execute}
    reads_state: [competitor_data]
  - id: positioning_draft
    kind: llm
    runner: {mode: execute}
    writes_state: [positioning_report]
    artifacts: {primary: positioning_report.md}
  - id: quality_judge
    kind: judge
    judge:
      schema: evaluator_v1
      route_values: [finalize, revise]
  - id: positioning_revise
    kind: llm
    runner: {mode: execute, max_loops: 2}
    artifacts: {primary: positioning_report.md}

edges:
  - {from: strategy_plan, to: competitor_a, when: "true"}
  - {from: strategy_plan, to: competitor_b, when: "true"}
  - {from: strategy_plan, to: competitor_c, when: "true"}
  - {from: strategy_plan, to: market_analysis, when: "true"}
  - {from: competitor_a, to: merge_competitors, when: "true"}
  - {from: competitor_b, to: merge_competitors, when: "true"}
  - {from: competitor_c, to: merge_competitors, when: "true"}
  - {from: merge_competitors, to: gap_analysis, when: "true"}
  - {from: market_analysis, to: gap_analysis, when: "true"}
  - {from: gap_analysis, to: positioning_draft, when: "true"}
  - {from: positioning_draft, to: quality_judge, when: "true"}
  - {from: quality_judge, to: finalize, when: "judge.route == finalize"}
  - {from: quality_judge, to: positioning_revise, when: "judge.route == revise"}
  - {from: positioning_revise, to: quality_judge, when: "true"}

finalize:
  artifact: positioning_report.md
