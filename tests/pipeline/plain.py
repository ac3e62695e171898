"""GE's rules, written as plainly and slowly as possible, to check the array code against. Flat graphs only."""

from collections import deque

import networkx as nx

from toolkit.graph.engines import ENGINES

INPUT_TYPES = {"Data", "Const", "Variable"}


def producers(node):
    return [text.lstrip("^").split(":")[0] for text in node.get("inputs", ()) if text]


def consumers(nodes):
    """Per node: by output port, then in file order, control successors last."""
    found = {node["name"]: [] for node in nodes}
    for node in nodes:
        for text in filter(None, node.get("inputs", ())):
            name, _, port = text.lstrip("^").partition(":")
            found[name].append((1 << 30 if text.startswith("^") else int(port or 0), node["name"]))
    return {name: [after for _, after in sorted(pairs, key=lambda pair: pair[0])] for name, pairs in found.items()}


def is_input(node):
    return node["type"] in INPUT_TYPES and not producers(node)


def forward_order(nodes, mode):
    after, waiting = consumers(nodes), {node["name"]: len(producers(node)) for node in nodes}
    order = []
    for start in sorted((node for node in nodes if not producers(node)), key=lambda node: node["type"] != "Data"):
        ready = deque([start["name"]])
        while ready:
            order.append(ready.pop() if mode == "dfs" else ready.popleft())
            released = []
            for name in after[order[-1]]:
                waiting[name] -= 1
                released += [name] * (waiting[name] == 0)
            ready += released if mode == "dfs" else sorted(released)
    return order


def _has_detour(dag, upper, lower):
    without = nx.restricted_view(dag, [], [(upper, lower)])
    return nx.has_path(without, upper, lower)


def engine_partitions(nodes):
    """Return the partitions in list order, each as a sorted list of positions."""
    position = {node["name"]: number for number, node in enumerate(nodes)}
    user = [node.get("attrs", {}).get("_user_stream_label") for node in nodes]
    kind = [
        (node["engine"], own or node.get("attrs", {}).get("_stream_label"))
        for node, own in zip(nodes, user, strict=True)
    ]
    members = {number: [number] for number, node in enumerate(nodes) if not is_input(node)}
    dag = nx.DiGraph((position[name], position[node["name"]]) for node in nodes for name in producers(node))
    dag.add_nodes_from(members)
    dag.remove_nodes_from(set(dag) - set(members))
    for current in list(members):
        for upper in sorted(dag.predecessors(current), key=lambda cluster: (dag.out_degree(cluster), cluster)):
            same_user = user[upper] and user[upper] == user[current]
            if same_user or (kind[upper] == kind[current] and not _has_detour(dag, upper, current)):
                current, gone = sorted((upper, current))
                nx.contracted_nodes(dag, current, gone, self_loops=False, copy=False)
                members[current] += members.pop(gone)
    return [sorted(members[index]) for index in sorted(members)]


class ShapeClusters:
    def __init__(self, nodes, kinds):
        self.kind = dict(kinds)
        self.members = {node["name"]: [node["name"]] for node in nodes}
        self.position = {node["name"]: number for number, node in enumerate(nodes)}
        self.before = {node["name"]: list(dict.fromkeys(producers(node))) for node in nodes}
        self.after = {name: [other for other in self.before if name in self.before[other]] for name in self.before}

    def absorb(self, x, y):
        self.members[x] += self.members.pop(y)
        self.kind[x] = "unknow" if self.kind[y] == "unknow" else self.kind[x]
        for lists, opposite in ((self.before, self.after), (self.after, self.before)):
            for neighbour in lists[y]:
                opposite[neighbour].remove(y)
                if neighbour != x and neighbour not in lists[x]:
                    lists[x].append(neighbour)
                    opposite[neighbour].append(x)
        del self.before[y], self.after[y]

    def between(self, x, y):
        dag = nx.DiGraph(self.after)
        later = nx.descendants(dag, y)
        walk = [x]
        for cluster in walk:
            walk += [other for other in self.before[cluster] if other not in walk]
        return [cluster for cluster in walk[1:] if cluster in later]

    def ranked(self):
        waiting = {name: len(before) for name, before in self.before.items()}
        order = sorted(
            (name for name in waiting if not waiting[name]), key=lambda c: min(map(self.position.get, self.members[c]))
        )
        for cluster in order:
            for later in self.after[cluster]:
                waiting[later] -= 1
                order += [later] * (waiting[later] == 0)
        return order

    def sweep(self, kind, along_paths):
        for x in [cluster for cluster in self.ranked() if self.kind[cluster] == kind]:
            for y in list(self.before[x]):
                if y in self.members and self.kind[y] == kind and (along_paths or not self.between(x, y)):
                    for other in [y, *self.between(x, y)]:
                        self.absorb(x, other)

    def frames(self, limit):
        """Return the kind and the members of each frame, in GE's orders."""
        self.sweep("unknow", along_paths=True)
        self.sweep("know", along_paths=False)
        constants = [name for name in self.members if self.kind[name] == "input"]
        for other in constants[1:]:
            self.absorb(constants[0], other)
        for name, members in self.members.items():
            self.kind[name] = "unknow" if self.kind[name] == "know" and len(members) < limit else self.kind[name]
        self.sweep("unknow", along_paths=False)
        return [(self.kind[name], members) for name, members in self.members.items() if self.kind[name]]


def _partition_streams(nodes, parts, slots):
    first = [nodes[part[0]] for part in parts]
    owner = {nodes[member]["name"]: number for number, part in enumerate(parts) for member in part}
    before = [
        {owner[name] for member in part for name in producers(nodes[member]) if name in owner} - {number}
        for number, part in enumerate(parts)
    ]
    engine, user = (
        [node["engine"] for node in first],
        [node.get("attrs", {}).get("_user_stream_label") for node in first],
    )
    label = [own or node.get("attrs", {}).get("_stream_label") for node, own in zip(first, user, strict=True)]
    stream, ids = {}, {}
    for p in range(len(parts)):
        if label[p]:
            stream[p] = ids.setdefault(label[p], len(ids))
    for p in range(len(parts)):
        if ENGINES[engine[p]].independent and not user[p]:
            stream[p] = ids.setdefault((engine[p], label[p]), len(ids))
    anchor, slot, taken = {}, {}, {}

    def take_slot(p):
        taken[engine[p]] = taken.get(engine[p], -1) + 1
        slot[p] = engine[p], taken[engine[p]] % slots.get(engine[p], 1)

    for p in [p for p in range(len(parts)) if p not in stream]:
        if p in slot:
            continue
        leaders = [
            q
            for q in sorted(before[p])
            if q not in stream
            and not any(q in before[r] and r != p and engine[r] == engine[q] for r in range(len(parts)))
            and (
                engine[p] == engine[q] or ENGINES[engine[p]].attach or (q in anchor and engine[anchor[q]] == engine[p])
            )
        ]
        if leaders:
            leader = min(leaders, key=lambda q: ENGINES[engine[q]].cost)
            while leader in anchor:
                leader = anchor[leader]
            anchor[p] = leader
            if leader not in slot:
                take_slot(leader)
        else:
            take_slot(p)
    for key in sorted(set(slot.values())):
        ids["slot", key] = len(ids)
    stream |= {p: ids["slot", key] for p, key in slot.items()}
    for p in anchor:
        root = p
        while root in anchor:
            root = anchor[root]
        stream[p] = stream[root]
    skipped = {name for name, p in owner.items() if ENGINES[engine[p]].skip and not label[p]}
    return {node["name"]: stream.get(owner.get(node["name"]), -1) for node in nodes}, skipped


def static_streams(nodes, slots):
    """Return each node's logical stream, or -1."""
    stream, skipped = _partition_streams(nodes, engine_partitions(nodes), slots)
    names, after = [node["name"] for node in nodes], consumers(nodes)
    before = {node["name"]: producers(node) for node in nodes}
    for name in (name for name in names if name in skipped):
        around = {stream[other] for other in before[name] + after[name]} - {-1}
        if all(stream[other] == -1 for other in before[name]):
            stream[name] = -1
        elif after[name] and len(around) == 1:
            stream[name] = around.pop()
    labelled = {
        node["name"] for node in nodes if {"_stream_label", "_user_stream_label"} & node.get("attrs", {}).keys()
    }
    for name in names:
        if (
            stream[name] == -1
            or name in labelled
            or any(stream[other] == stream[name] for other in before[name] + after[name])
        ):
            continue
        for candidate in sorted(
            {stream[other] for other in before[name]} & {stream[other] for other in after[name]} - {-1}
        ):
            on_it = [other for other in names if stream[other] == candidate]
            latest = max(on_it.index(other) for other in before[name] if other in on_it)
            earliest = min(on_it.index(other) for other in after[name] if other in on_it)
            if earliest == latest + 1 and not labelled & set(on_it):
                stream[name] = candidate
    used = sorted(set(stream.values()) - {-1})
    return {name: used.index(own) if own >= 0 else -1 for name, own in stream.items()}


def events(order, after, stream):
    """Return the (sender, receiver) pairs that survive GE's pruning, in the order of their ids."""
    position = {name: number for number, name in enumerate(order)}
    pairs = [(a, b) for a in sorted(order) for b in dict.fromkeys(after[a]) if -1 != stream[a] != stream[b]]
    pairs = [
        (a, b)
        for a, b in pairs
        if not any(x == a and stream[y] == stream[b] and position[y] < position[b] for x, y in pairs)
    ]
    return [
        (a, b)
        for a, b in pairs
        if not any(y == b and stream[x] == stream[a] and position[x] > position[a] for x, y in pairs)
    ]


def unfolded_edges(root):
    """Dissolve the root's dynamic calls and its frame of constants one by one. Return all pairs that an edge joins."""
    data, control = {}, set()

    def add(nodes):
        for node in nodes:
            for slot, text in enumerate(node.get("inputs", ())):
                if text.startswith("^"):
                    control.add((text[1:], node["name"]))
                elif text:
                    data[node["name"], slot] = text.split(":")[0], int(text.split(":")[1])

    def pairs():
        return control | {(source, consumer) for (consumer, _), (source, _) in data.items()}

    add(root["nodes"])
    for call in root["nodes"]:
        body, name = call.get("subgraphs", [None])[0], call["name"]
        idle = body and all(
            node["engine"] == "DNN_VM_GE_LOCAL" or node["type"] == "NetOutput" for node in body["nodes"]
        )
        if not body or not (body["dynamic"] or idle):
            continue
        add(body["nodes"])
        port_of = {
            node["name"]: node["attrs"]["_parent_node_index"] for node in body["nodes"] if node["type"] == "Data"
        }
        ends = [node for node in body["nodes"] if node["type"] == "NetOutput"]
        entries = [
            node["name"]
            for node in body["nodes"]
            if node["type"] not in ("Data", "Const") and set(producers(node)) <= port_of.keys()
        ]
        data.update({key: data[name, port_of[source]] for key, (source, _) in data.items() if source in port_of})
        control |= {(a, entry) for a, b in control if b == name for entry in entries} - pairs()
        successors = {b for a, b in pairs() if a == name}
        data.update({key: data[ends[0]["name"], port] for key, (source, port) in data.items() if source == name})
        control |= {(a, b) for end in ends for a in producers(end) for b in successors} - pairs()
        gone = {name, *port_of, *(end["name"] for end in ends)}
        control -= {pair for pair in control if gone & set(pair)}
        for key in [key for key in data if key[0] in gone]:
            del data[key]
    return pairs()
