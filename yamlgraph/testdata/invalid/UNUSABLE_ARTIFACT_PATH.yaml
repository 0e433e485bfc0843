id: test.clash
version: 1
category: test
description: One node saves a file where another needs a folder.
nodes:
  - {id: first, kind: llm, artifacts: {primary: out}}
  - {id: second, kind: llm, artifacts: {primary: out/a.md}}
edges:
  - {from: first, to: second, when: true}
  - {from: second, to: finalize, when: true}
finalize: {artifact: out/a.md}
