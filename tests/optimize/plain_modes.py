"""The three modes on one flat graph, in dicts and exact arithmetic."""

from collections import Counter, defaultdict
from fractions import Fraction
from statistics import pvariance

import numpy as np


def successors_of(graph, members):
    ports = defaultdict(list)
    for node in graph["nodes"]:
        for text in node["inputs"]:
            name, _, port = text.lstrip("^").partition(":")
            ports[name].append((text.startswith("^"), int(port or 0), node["name"]))
    successors = {}
    for member in members:
        queue, found = [member], []
        for name in queue:
            for *_, consumer in sorted(ports[name], key=lambda link: link[:2]):
                if consumer not in queue + found:
                    (found if consumer in members else queue).append(consumer)
        successors[member] = found
    return successors


def paths_of(successors):
    choice, owner = {}, {}

    def descend(member):
        entered.add(member)
        for successor in successors[member]:
            rival, level = owner.get(successor), depth[member]
            goes_on = level < goal and depth.get(rival) == level + 1 and rival not in entered
            if (level == goal and rival is None) or (goes_on and descend(rival)):
                choice[member], owner[successor] = successor, member
                return True
        return False

    while True:
        queue = [member for member in successors if member not in choice]
        roots, depth, entered = list(queue), dict.fromkeys(queue, 0), set()
        for member in queue:
            for rival in (owner[each] for each in successors[member] if each in owner):
                if rival not in depth:
                    depth[rival] = depth[member] + 1
                    queue.append(rival)
        goal = min((depth[member] for member in queue if set(successors[member]) - owner.keys()), default=None)
        if goal is None:
            break
        for root in roots:
            descend(root)
    paths = [[member] for member in successors if member not in owner]
    for path in paths:
        while path[-1] in choice:
            path.append(choice[path[-1]])
    return paths


def assignment(graph, members, mode, limit):
    successors, level = successors_of(graph, members), dict.fromkeys(members, 0)
    edges = [(member, successor) for member in members for successor in successors[member]]
    for member, successor in edges:
        level[successor] = max(level[successor], level[member] + 1)
    weighted, main, crowd = mode == "WeightedLoadBalance", mode == "MainStream", Counter(level.values())
    costs = {node["name"]: node["cost"] for node in graph["nodes"]}
    weight = {name: Fraction(float(np.float32(costs[name]["us"]))) if weighted else 1 for name in members}
    cores = {
        name: [costs[name][pool] * (weighted and weight[name] > 0) for pool in ("cube", "vector")] for name in members
    }
    stream, load, size = {}, Counter(), []

    def neighbours(path):
        return [b if a in path else a for a, b in edges if (a in path) != (b in path)]

    def turn(path):
        area, widest = sum(weight[m] * sum(cores[m]) for m in path), max(max(cores[m]) for m in path)
        return level[path[0]], -sum(weight[m] for m in path), -area, -widest, -len(neighbours(path))

    def choose(path):
        window, opened = range(level[path[0]], level[path[0]] + 6), range(len(size))
        near, links = (
            [m for m in path if level[m] in window],
            Counter(stream[m] for m in neighbours(path) if m in stream),
        )
        counted = near if any(weight[m] for m in near) else path
        every, sizes = range(len(size) + 1), [*size, 0]
        busy = [sum(load[s, each] for each in window) for s in every]
        conflict = [sum(weight[m] * load[s, level[m]] for m in counted) for s in every]
        linked = sorted(links, key=lambda s: (-links[s], 0 if main else size[s], s))
        idle = sorted(opened, key=lambda s: (conflict[s], s) if main else (busy[s], size[s], s))[:3]
        listed = list(dict.fromkeys([0] * main + linked + idle + [len(size)] * (len(size) < limit)))

        def score(s):
            cut, new, after = links.total() - links[s], s == len(size), sizes[s] + sum(weight[m] for m in path)
            if weighted:
                return 3 * cut + 4 * conflict[s] + 2 * after + 2 * new, conflict[s], cut, after, s
            if main:
                bonus = sum(crowd[level[m]] == 1 for m in path) * (s == 0)
                return 3 * cut + 4 * conflict[s] + 2 * new - 4 * bonus, cut, conflict[s], s
            loads = [Fraction(busy[t] + len(near) * (t == s)) for t in range(len(size) + new)]
            imbalance = max(loads) + pvariance(loads)
            return 3 * cut + 4 * imbalance + after + 2 * new, cut, imbalance, after, s

        return 0 if main and crowd[level[path[0]]] == 1 else min(listed[: 8 if weighted else 6], key=score)

    for path in sorted(paths_of(successors), key=turn):
        chosen = choose(path)
        size += [0] * (chosen == len(size))
        for member in path:
            stream[member] = chosen
            load[chosen, level[member]] += weight[member]
            size[chosen] += weight[member]
    return stream
