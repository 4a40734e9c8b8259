"""Generate graphs over the format's features.

Each write has a `tag` that names the one occasion on which it may happen, whatever the engine takes
its identity to be. A tag with a # also names the visit, so such a write may come again after an
edge that goes back. A write's `note` must be the same in every run of a case, and its `noise` need
not. Nothing that decides the way through a graph depends on timing.
"""

from support.simulation.outside import ODD

FUNCTIONS = "support.simulation.functions"
TOOLS = ["get", "login", "config", "echo", "put", "send", "pay", "poke", "spill", "unput"]
NOISES = [
    "meta.usage.seconds",
    "meta.usage.tool_calls",
    "meta.usage",
    "[f.kind for f in failures]",
    "len(meta.results)",
]
NOTES = ["'billing is migrating'", "input.card", "f'card {input.card}'", "input.odd", "1.10"]
KINDS = ["any", "any", "declined", "doubt", "transient", "rejected", "escalated", "conflict"]


def family(rng):
    """Give a graph and its sub-agents, by their files' names."""
    files = {}
    card = rng.choice(["str", "int", "bytes", None, None])
    for depth in reversed(range(rng.choice([1, 1, 1, 2, 2, 3]))):
        files[f"g{depth}.json"] = _Writer(rng, depth, bool(files)).graph(card)
    return files


class _Writer:
    def __init__(self, rng, depth, has_child):
        self.rng, self.depth, self.has_child = rng, depth, has_child
        self.nodes, self.edges, self.written = {}, {}, 0

    def maybe(self, chance):
        return self.rng.random() < chance

    def some(self, chance, **options):
        return {key: value for key, value in options.items() if self.maybe(chance)}

    def coin(self, *more):
        facts = ["meta.lap", "input.n", *["state.n"] * self.has_state, *more]
        return (
            f"({self.rng.choice(facts)} + {self.rng.randrange(6)}) % {self.rng.randint(2, 3)} > 0"
        )

    def graph(self, card):
        rng, self.has_state = self.rng, self.maybe(0.5)
        count = rng.choice([1, 1, 2] if self.depth else [1, 1, 2, 2, 3])
        for stage in range(count):
            self.stage(stage, is_last=stage == count - 1)
        for stage in range(count):
            self.give_steps_to_the_executor(f"plan{stage}", f"act{stage}")
        is_secret = card and not self.depth
        inputs = {"path": "str", "n": "int", "odd": "Any", "noise": {"type": "Any", "default": 0}}
        inputs["card"] = {"type": card, "secret": True} if is_secret else "Any"
        tools = [{"name": "sample", "prompt": "[[say]] {x}"}]
        tools += [{"graph": f"g{self.depth + 1}.json", "name": "child"}] * self.has_child
        budget = {"tool_calls": rng.randint(1, 12), "visits": rng.randint(3, 20)}
        budget |= {"seconds": rng.randint(1, 4), "model_calls": rng.randint(1, 3)}
        budget = self.some(0.04, **budget, tokens=rng.randint(500, 5000))
        return {
            "input": inputs,
            "needs": TOOLS,
            "tools": tools,
            "models": {"default": {"retry": rng.randint(0, 1), "backoff": 0.1}},
            "policies": self.policies(),
            "nodes": self.nodes,
            "edges": self.edges,
            **({"state": {"n": "0", "log": "[]"}} if self.has_state else {}),
            **({"budget": budget} if budget else {}),
        }

    def give_steps_to_the_executor(self, plan, act):
        if len(self.nodes[plan].get("steps", ())) != 2 or "take" in self.nodes[act]:
            return
        self.nodes[act]["steps"] = self.nodes.pop(plan)["steps"]
        del self.nodes[act]["runs"], self.edges[plan]
        for ways in self.edges.values():
            for edge in ways if isinstance(ways, list) else [ways] * isinstance(ways, dict):
                edge |= {key: act for key, target in edge.items() if target == plan}

    def policies(self):
        reads = self.rng.choice([{"hedge": 0.2}, {"concurrency": 1}, {"rate": "2/second"}, {}, {}])
        return {
            "get": reads | self.some(0.3, retry=1, touches=["a"]),
            "put": self.some(0.25, retry=1, concurrency=1, rate="1/second", touches=["b"]),
            "send": self.some(0.4, retry=2, backoff=0.5, touches=["c"]),
            "pay": {"approve": "guarded"} | self.some(0.3, retry=1, touches=["a"]),
        }

    def stage(self, stage, *, is_last):
        """Add a planner and an executor, and some of the other roles."""
        rng, plan, act = self.rng, f"plan{stage}", f"act{stage}"
        form = rng.choices(["steps", "text", "native", "function"], [14, 2, 1, 1])[0]
        reads, node = [], {"role": "planner"}
        if form == "steps":
            node["steps"], reads = self.steps(stage)
        elif form == "function":
            node |= {"uses": f"{FUNCTIONS}:plan", "max_steps": 3, "tools": ["get", "put", "pay"]}
            node["with"] = {"at": f"f'{{input.path}}/{plan}@{{meta.lap}}'"}
        else:
            node |= {"max_steps": 3, "tools": ["get", "put", "pay"], "native": form == "native"}
            node["prompt"] = f"[[{form} {{input.path}}/{plan}@{{meta.lap}}]]"
        executor = self.some(0.12, take=rng.randint(1, 2), concurrency=1, order="arrival")
        reads = [] if "take" in executor else reads
        executor["runs"] = plan  # Else an edge that goes back to it could run an older plan.
        chain = {plan: node, act: {"role": "executor", **executor}}
        facts = [f"{name}.n" for name in reads]
        if self.maybe(0.35):
            chain[f"see{stage}"] = {"role": "observer"} | self.observer(facts)
        if self.maybe(0.25):
            chain[f"judge{stage}"] = {"role": "evaluator"} | self.evaluator(facts)
        onward = self.ending(facts) if is_last else {"continue": f"plan{stage + 1}"}
        if self.maybe(0.85):
            chain[f"decide{stage}"] = {"role": "controller"}
            onward = [
                *(self.edge(stage, facts, form == "steps") for _ in range(rng.randint(0, 3))),
                onward,
            ]
        self.nodes |= chain
        self.edges |= dict(zip(chain, [*list(chain)[1:], onward], strict=True))

    def observer(self, facts):
        how = self.rng.choice(
            [
                {"facts": {"n": self.rng.choice(facts or ["1"])}},
                {"facts": {"card": "input.card"}},
                {"uses": f"{FUNCTIONS}:observe", "with": {"seen": "input.card"}},
                {"prompt": "[[fields]] {meta.lap}", "returns": {"ok": "bool"}},
            ]
        )
        return how | self.some(0.5, expect={"it holds": self.coin(*facts, *facts)})

    def evaluator(self, facts):
        forms = [{"require": {"it": self.coin(*facts)}}, {"prompt": "[[fields]] {meta.lap}"}]
        return self.rng.choice([*forms, {"uses": f"{FUNCTIONS}:judge"}])

    def ending(self, facts):
        outputs = [*NOTES, *facts, *["state.log"] * self.has_state]
        word = "stop" if self.maybe(0.9) else "escalate"
        return {word: "end", "output": self.rng.choice(outputs)} | self.some(0.05, undo=True)

    def edge(self, stage, facts, is_written):
        rng, back = self.rng, self.rng.randint(0, stage)
        edge = rng.choice(
            [
                {"continue": f"plan{back}"},
                {"continue": f"act{stage}" if is_written else f"plan{stage}"},
                {"retry": f"act{stage}", **self.some(0.3, backoff=0.2)},
                {"retry": f"plan{back}"},
                {"repair": f"plan{back}"},
                {"escalate": "up", "to": f"plan{back}"},
                {"ask": f"act{stage}", "for": "n", "say": "What is {input.n} in {input.path}?"},
                {"escalate": "given_up"},
            ]
        )
        edge |= {"max": rng.randint(1, 2)} if edge != {"escalate": "given_up"} else {}
        if self.maybe(0.5):
            edge["catch"] = "unknown_outcome" if self.maybe(0.08) else rng.choice(KINDS)
        elif "max" not in edge or self.maybe(0.6):
            edge["when"] = self.coin(*facts)
        if self.has_state and self.maybe(0.6):
            edge["set"] = {"n": "state.n + 1", "log": "state.log + [input.odd]"}
        return edge | self.some(0.15, undo=True)

    def steps(self, stage):
        """Give a plan's steps, and the names of those that are sure to have an `n`."""
        rng, steps, reads, values, login = self.rng, {}, [], [], None
        for place in range(rng.randint(1, 3 if self.depth else 5)):
            name = f"s{stage}{place}"
            kinds = {"get": 5, "write": 9, "child": 4 * self.has_child, "login": 1.5, "other": 2}
            [kind] = rng.choices(list(kinds), list(kinds.values()))
            if kind == "get":
                key = rng.choice(["meta.lap", "input.n", "1", f"'{name}'"])
                step = {"call": f"get(key={key}, odd={rng.randrange(len(ODD))})"}
                step |= self.some(0.15, merge=False, retry=1)
                reads.append(name)
                values.append(f"{name}.odd")
            elif kind == "login":
                step, login = {"call": f"login(rotates={self.maybe(0.3)})"}, name
            elif kind == "other":
                calls = ["config()", f"echo(x={rng.choice(NOTES)})", "sample(x=meta.lap)"]
                step = {"call": rng.choice(calls)} | self.some(0.3, optional=True)
                values.append(name)
            else:
                step = self.write(name, kind, reads, values, login)
            if steps and self.maybe(0.15):
                step.setdefault("after", [rng.choice(list(steps))])
            steps[name] = step
        return steps, reads

    def write(self, name, kind, reads, values, login):
        rng, step = self.rng, self.some(0.15, when=self.coin(), optional=True)
        tool = (
            kind if kind == "child" else rng.choice(["put", "put", "send", "pay", "poke", "spill"])
        )
        tag, args = f"{{input.path}}/{name}", {"note": rng.choice(NOTES)}
        if self.maybe(0.25):
            step["for_each"], tag = f"i in range({rng.randint(0, 3)})", tag + ".{i}"
        tag += "" if tool == "pay" and self.maybe(0.7) else "@{meta.lap}"
        if tool == "child" and "for_each" in step and self.maybe(0.3):
            step["optional"] = "some"
        if self.maybe(0.55):
            tag += "#{meta.visits}"
            args = {"note": rng.choice([*NOTES, *values, *values])}
            args["noise"] = rng.choice([*NOISES, *[login] * 3 * bool(login)])
            if reads and self.maybe(0.5):
                read = rng.choice(reads)
                step["recheck"] = [f"{read}.version"]
                args |= {} if tool == "child" else {"saw": f"{read}.version"}
        if self.maybe(0.3):
            step |= {} if tool == "pay" else {"approve": True}
            args |= {} if tool == "child" else {"guarded": "True"}
        if tool == "child":
            args = {
                "path": f"f'{tag}'",
                "n": "1",
                "card": "input.card",
                "odd": args.pop("note"),
            } | args
        else:
            args["tag"] = f"f'{tag}'"
            step |= self.some(0.15, retry=1, timeout="5")
            if tool in ("put", "send", "pay") and self.maybe(0.4):
                step["undo"] = f"unput(tag={name}.tag)"
            if login and self.maybe(0.6):
                step["after"], args["holds"] = [login], "True"
        return {"call": f"{tool}({', '.join(f'{k}={v}' for k, v in args.items())})", **step}
