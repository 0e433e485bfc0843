# yaml-language-server: $schema=../../yamlgraph/workflow.schema.json
#
# The run pauses once, so that you can accept, edit or reject each search.
# An editor then sends the post back for at most two rewrites.
id: writing.web_research_blog
version: 1
category: writing
description: Search the web with your approval, then write and edit a post that cites its sources.

defaults:
  max_iterations: 3
  max_total_tool_calls: 12
  max_web_search_calls: 6
  dedupe_web_search: true
  pass_threshold: 0.8

nodes:
  - id: find_sources
    kind: llm
    runner:
      mode: plan
      force_tool: web.search
      min_proposals: 3
    guardrails:
      tool_call_budget:
        web.search: 6
    prompt:
      system_append: |
        Propose searches that would settle what a sceptical reader will doubt.
        Aim one at a primary source and one at the best case against the topic.
        From the results, list each usable fact with its date and address.
    artifacts:
      primary: sources.md

  - id: write_post
    kind: llm
    runner: &offline
      exclude_tools: [web.search, web.fetch, file.write]
    prompt:
      system_append: |
        Write about 800 words of Markdown that open with the conclusion.
        State only facts from the list of sources, and link each where you use it.
    artifacts:
      primary: post.md

  - id: editor
    kind: judge
    judge:
      schema: evaluator_v1
      route_values: [finalize, rewrite]
    prompt:
      system_append: |
        Choose rewrite if a claim has no source, says more than its source does,
        or the post ignores the case against. Quote each sentence at fault.

  - id: rewrite
    kind: llm
    runner: *offline
    prompt:
      system_append: Mend what the editor quoted, cut what you cannot support, and reply with the whole post.
    artifacts:
      primary: post.md

edges:
  - {from: find_sources, to: write_post, when: approvals_resolved}
  - {from: write_post, to: editor, when: true}
  - {from: editor, to: finalize, when: judge.route == finalize}
  - {from: editor, to: rewrite, when: judge.route == rewrite}
  - {from: rewrite, to: editor, when: true}

finalize:
  artifact: post.md
