"""Times LangGraph on the table's in-memory rows, and prints nanoseconds as JSON.

It needs Python with the langgraph package:

    python langgraph_bench.py > langgraph.json
    go test -run '^$' -bench Table -langgraph langgraph.json
"""

import json
import operator
import statistics
import time
import uuid
from typing import Annotated, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

LIMIT = {"recursion_limit": 100_000}


class Counter(TypedDict):
    count: int


class Gathered(Counter):
    items: Annotated[list, operator.add]


class Summed(TypedDict):
    total: Annotated[int, operator.add]


def plus_one(state):
    return {"count": state["count"] + 1}


def build_chain(n):
    g = StateGraph(Counter).add_sequence([(f"n{i}", plus_one) for i in range(n)])
    return g.add_edge(START, "n0").add_edge(f"n{n - 1}", END).compile()


def counts(graph, want):
    def work():
        assert graph.invoke({"count": 0}, LIMIT)["count"] == want

    return work


def loop(n):
    g = StateGraph(Counter).add_node("again", plus_one).add_edge(START, "again")
    return counts(g.add_conditional_edges("again", lambda s: END if s["count"] == n else "again").compile(), n)


def fan_out(n):
    g = StateGraph(Gathered).add_node("split", plus_one).add_edge(START, "split")
    g.add_node("gather", lambda s: {"count": len(s["items"])})
    for name in (f"n{i}" for i in range(n)):
        g.add_node(name, lambda s, name=name: {"items": [name]}).add_edge("split", name).add_edge(name, "gather")
    return counts(g.compile(), n)


def sends(n):
    g = StateGraph(Summed).add_node("work", lambda item: {"total": item})
    graph = g.add_conditional_edges(START, lambda s: [Send("work", i) for i in range(n)], ["work"]).compile()

    def work():
        assert graph.invoke({"total": 0})["total"] == n * (n - 1) // 2

    return work


def pause_resume():
    g = StateGraph(Counter).add_node("ask", lambda s: {"count": interrupt("how many?")}).add_edge(START, "ask")
    graph = g.compile(checkpointer=InMemorySaver())

    def work():
        config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        assert "__interrupt__" in graph.invoke({"count": 0}, config)
        assert graph.invoke(Command(resume=7), config)["count"] == 7

    return work


def median_time(work, units=1):
    times, end = [], time.monotonic() + 2
    while len(times) < 3 or time.monotonic() < end:
        start = time.perf_counter_ns()
        work()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times) / units


print(json.dumps({
    "Chain of 10, per step": median_time(counts(build_chain(10), 10), 10),
    "Chain of 1,000, per step": median_time(counts(build_chain(1000), 1000), 1000),
    "Conditional loop, per step": median_time(loop(1000), 1000),
    "Fan-out of 8 and join": median_time(fan_out(8)),
    "Fan-out of 1,000 and join": median_time(fan_out(1000)),
    "10,000 Sends": median_time(sends(10_000)),
    "Build and compile 1,000 nodes": median_time(lambda: build_chain(1000)),
    "Pause and resume, memory store": median_time(pause_resume()),
}, indent=2))
