"""Sample and random action models, and a brute-force planner with no code of the engine."""

import heapq
import itertools
import random

DOMAIN = """\
(define (domain post)
  (:requirements :strips :typing :negative-preconditions :equality :action-costs)
  (:types van bike - vehicle vehicle place - object)
  (:constants depot - place)
  (:predicates (at ?v - vehicle ?p - place) (closed ?p - place) (parked ?v - vehicle))
  (:functions (distance ?a ?b - place) - number (total-cost) - number)
  (:action drive
    :parameters (?v - vehicle ?from ?to - place)
    :precondition (and (at ?v ?from) (not (closed ?to)) (not (= ?from ?to)))
    :effect (and (not (at ?v ?from)) (at ?v ?to) (increase (total-cost) (distance ?from ?to))))
  (:action open-up
    :parameters (?p - place)
    :precondition (closed ?p)
    :effect (and (not (closed ?p)) (increase (total-cost) 0.5)))
  (:action park
    :parameters (?v - van)
    :precondition (at ?v depot)
    :effect (parked ?v)))
"""
PROBLEM = """\
(define (problem monday)
  (:domain post)
  (:objects v - van b - bike home mill - place)
  (:init (at v home) (at b home) (closed mill) (= (total-cost) 0)
         (= (distance home depot) 10) (= (distance home mill) 2) (= (distance mill depot) 3))
  (:goal (and (parked v) (not (at b home))))
  (:metric minimize (total-cost)))
"""
YAML = """\
name: post
types: {van: vehicle, bike: vehicle, place: object}
objects: {depot: place, v: van, b: bike, home: place, mill: place}
actions:
  drive:
    parameters: {v: vehicle, from: place, to: place}
    needs: [at(v, from), not closed(to), from != to]
    adds: [at(v, to)]
    deletes: [at(v, from)]
    cost: distance(from, to)
  open-up:
    parameters: {p: place}
    needs: closed(p)
    deletes: closed(p)
    cost: 0.5
  park:
    parameters: {v: van}
    needs: [(at v depot)]
    adds: [parked(v)]
    cost: 0
init:
  - at(v, home)
  - at(b, home)
  - closed(mill)
  - distance(home, depot) = 10
  - distance(home, mill) = 2
  - distance(mill, depot) = 3
goal: [parked(v), not at(b, home)]
"""

OBJECTS = {"a": "sub", "b": "sub", "c": "top"}
ARITIES = {"p": 0, "q": 0, "r": 1, "s": 1, "t": 1, "u": 2}


def random_model(seed):
    """A mapping with types, constants, negation, equality, and costs that may be 0 or absent."""
    rng = random.Random(seed)

    def facts(terms, low, high, negated=0.0):
        names = rng.choices(list(ARITIES), [2, 2, 3, 3, 3, 1], k=rng.randint(low, high))
        texts = [f"({' '.join([n, *rng.choices(terms, k=ARITIES[n])])})" for n in names]
        return ["not " * (rng.random() < negated) + text for text in texts]

    actions = {}
    for number in range(rng.randint(5, 9)):
        parameters = {name: rng.choice(["sub", "top"]) for name in "xy"[: rng.randint(0, 2)]}
        terms = [*parameters, *parameters, rng.choice("abc")]
        needs = facts(terms, 1, 2, negated=0.3)
        if parameters and rng.random() < 0.3:
            needs.append(f"{'not ' * rng.randint(0, 1)}(= x {rng.choice(terms)})")
        actions[f"do{number}"] = {
            "parameters": parameters,
            "needs": needs,
            "adds": facts(terms, 1, 2),
            "deletes": facts(terms, 0, 2),
            "cost": rng.choice([0, 1, 1, 2, 5, 0.25, *["(toll x)"] * bool(parameters)]),
        }
    tolls = [f"(toll {name}) = {rng.randint(0, 4)}" for name in rng.sample("abc", 2)]
    return {
        "types": {"sub": "top"},
        "objects": OBJECTS,
        "predicates": {name: list("xy"[:arity]) for name, arity in ARITIES.items()},
        "actions": actions,
        "init": facts("abc", 2, 5) + tolls,
        "goal": facts("abc", 2, 4, negated=0.2),
    }


def ground_steps(model):
    """Each step of a random model as text -> (needs, adds, deletes, cost), by substituting text."""
    tolls = dict(fact.split(" = ") for fact in model["init"] if " = " in fact)
    steps = {}
    for name, action in model["actions"].items():
        choices = ["ab" if kind == "sub" else "abc" for kind in action["parameters"].values()]
        for args in itertools.product(*choices):
            table = str.maketrans(dict(zip("xy", args, strict=False)))
            parts = [{f.translate(table) for f in action[k]} for k in ("needs", "adds", "deletes")]
            cost = action["cost"]
            cost = tolls.get(cost.translate(table)) if isinstance(cost, str) else cost
            if cost is not None:
                steps[f"({' '.join([name, *args])})"] = (*parts, float(cost))
    return steps


def holds(conditions, state):
    return all((c.removeprefix("not ") in state) != c.startswith("not ") for c in conditions)


def start(model):
    return frozenset([*model["init"], *(f"(= {name} {name})" for name in OBJECTS)])


def cheapest(model, most=3000):
    """Uniform-cost search: the least cost, None for no plan, or "unknown" if it is large."""
    steps, order, seen = ground_steps(model).values(), itertools.count(), set()
    queue = [(0, 0, start(model))]
    while queue:
        spent, _, state = heapq.heappop(queue)
        if state in seen:
            continue
        if holds(model["goal"], state):
            return spent
        seen.add(state)
        if len(seen) > most:
            return "unknown"
        for needs, adds, deletes, cost in steps:
            if holds(needs, state) and (child := state - deletes | adds) not in seen:
                heapq.heappush(queue, (spent + cost, next(order), child))
    return None


def walked(seed, length=12):
    """A random model whose goal is all that a random walk through it changes, and that walk."""
    model, rng, plan = random_model(seed), random.Random(seed), []
    steps, state = ground_steps(model), start(model)
    for _ in range(length):
        if ready := [text for text, step in steps.items() if holds(step[0], state)]:
            plan.append(rng.choice(ready))
            state = state - steps[plan[-1]][2] | steps[plan[-1]][1]
    lost = [f"not {fact}" for fact in sorted(start(model) - state)]
    return model | {"goal": sorted(state - start(model)) + lost}, plan


def pigeons(count):
    """No plan puts `count` pigeons in one hole fewer, and only a full search can tell."""
    birds, holes = [f"p{n}" for n in range(count)], [f"h{n}" for n in range(1, count)]
    put = {
        "parameters": {"p": "pigeon", "h": "hole"},
        "needs": ["not full(h)", "not home(p)"],
        "adds": ["full(h)", "home(p)"],
    }
    return {
        "types": ["pigeon", "hole"],
        "objects": dict.fromkeys(birds, "pigeon") | dict.fromkeys(holes, "hole"),
        "actions": {"put": put},
        "init": [],
        "goal": [f"home({bird})" for bird in birds],
    }
