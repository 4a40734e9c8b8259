"""Action models read alike from YAML and PDDL, and what is wrong is said where it stands."""

import random
import re

import pytest
from support import size, write
from support.action_models import DOMAIN, PROBLEM, YAML, random_model

from rolegraph import ActionModel, GraphError

CHEAPEST = ["(drive b home mill)", "(drive v home mill)", "(drive v mill depot)", "(open-up mill)"]


def only_problem(read, *texts):
    with pytest.raises(GraphError) as raised:
        read(*texts)
    [problem] = raised.value.problems
    return problem


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " ; a (comment\r"),
        lambda text: f"```pddl\n{text}```",
        lambda text: text.replace(" - ", " -").replace(" ?", "?"),
    ],
)
def test_pddl_is_read_as_people_and_models_write_it(change):
    solved = ActionModel.from_pddl(change(DOMAIN), change(PROBLEM)).solve()
    assert (sorted(solved.plan), solved.cost) == ([*CHEAPEST, "(park v)"], 7.5)


def test_names_and_comments_need_not_be_ascii():
    model = ActionModel.from_pddl(DOMAIN, "; 月曜日\n" + PROBLEM.replace("mill", "Mühle"))
    assert model.solve().plan[0] == "(open-up mühle)"


def test_a_predicate_that_nothing_makes_true_must_be_declared():
    text = "actions: {ship: {needs: not frozen, adds: shipped}}\ngoal: shipped\n"
    assert "'frozen'" in only_problem(ActionModel.from_yaml, text + "init: []").message
    for rest in ("init: [not frozen]", "init: []\npredicates: [frozen, shipped]"):
        assert ActionModel.from_yaml(text + rest).solve().plan == ["(ship)"]


def test_yaml_says_the_same_as_pddl():
    from_yaml, from_pddl = ActionModel.from_yaml(YAML), ActionModel.from_pddl(DOMAIN, PROBLEM)
    assert sorted(from_yaml.describe().split("\n")) == sorted(from_pddl.describe().split("\n"))


def test_a_description_has_all_that_a_plan_depends_on():
    lines = ActionModel.from_yaml(YAML).describe().splitlines()
    assert lines[1:7] == [
        "- (drive ?v ?from ?to)",
        "  where ?v is of type vehicle, ?from is of type place, ?to is of type place",
        "  needs: (at ?v ?from), (not (closed ?to)), (not (= ?from ?to))",
        "  makes true: (at ?v ?to)",
        "  makes false: (at ?v ?from)",
        "  costs: (distance ?from ?to)",
    ]
    assert "Objects of type vehicle: v, b" in lines
    assert "True at the start: (at v home), (at b home), (closed mill)" in lines
    assert lines[-1] == "Goal, all true at the end: (parked v), (not (at b home))"


def test_a_model_written_as_pddl_reads_back_as_the_same():
    for model in [
        ActionModel.from_yaml(YAML),
        *map(ActionModel.load, map(random_model, range(40))),
    ]:
        again = ActionModel.from_pddl(*model.to_pddl())
        assert again.solve().cost == model.solve().cost
        assert sorted(re.split(r"[\s,]+", again.describe())) == sorted(
            re.split(r"[\s,]+", model.describe())
        )


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("(at ?v depot)", "(forall (?p - place) (at ?v ?p))", "'forall'"),
        ("(at ?v depot)", "(exists (?p - place) (at ?v ?p))", "'exists'"),
        ("(at ?v depot)", "(OR (at ?v depot) (parked ?v))", "'or'"),
        ("(at ?v depot)", "(imply (at ?v depot) (parked ?v))", "'imply'"),
        ("(at ?v depot)", "(not (and (at ?v depot) (parked ?v)))", "'not' around 'and'"),
        ("(at ?v depot)", "(> (distance depot depot) 1)", "'>'"),
        ("(at ?v depot)", "(= (distance depot depot) 1)", "comparing numbers"),
        ("(parked ?v)))", "(when (at ?v depot) (parked ?v))))", "'when'"),
        ("(parked ?v)))", "(increase (distance depot depot) 1)))", "'increase'"),
        ("(total-cost) 0.5", "(total-cost) (* 2 3)", "'*'"),
        ("(total-cost) 0.5", "(total-cost) 1) (increase (total-cost) 2", "second 'increase'"),
        ("(?v - van)", "(?v - (either van bike))", "'either'"),
        ("(:action park", "(:durative-action park", "':durative-action'"),
        ("(:action park", "(:derived park", "':derived'"),
        ("minimize", "maximize", ":metric"),
        ("(closed mill)", "(at 10 (closed mill))", "timed initial literal"),
    ],
)
def test_what_is_not_strips_is_refused_by_name_at_its_line(old, new, name):
    problem = only_problem(
        ActionModel.from_pddl, DOMAIN.replace(old, new), PROBLEM.replace(old, new)
    )
    file, text = ("domain", DOMAIN) if old in DOMAIN else ("problem", PROBLEM)
    assert (problem.code, problem.file, problem.line) == ("unsupported", file, line_of(text, old))
    assert name in problem.message


@pytest.mark.parametrize("claim", [":adl", ":fluents :durative-actions", ":ucpop :home-made"])
def test_a_requirement_that_is_not_used_changes_nothing(claim):
    claimed = ActionModel.from_pddl(DOMAIN.replace(":strips", claim), PROBLEM)
    assert claimed.solve().plan == ActionModel.from_pddl(DOMAIN, PROBLEM).solve().plan


def test_an_open_world_is_refused_only_where_a_fact_must_be_false():
    domain = """(define (domain d) (:requirements :open-world) (:predicates (on-))
        (:action press- :parameters () :precondition (and) :effect (on-)))"""
    problem = "(define (problem p) (:domain d) (:init) (:goal (on-)))"
    assert ActionModel.from_pddl(domain, problem).solve().plan == ["(press-)"]
    negative = domain.replace("(and)", "(not (on-))")
    assert ":open-world" in only_problem(ActionModel.from_pddl, negative, problem).message


@pytest.mark.parametrize(
    ("old", "new", "code", "said"),
    [
        ("(closed mill)", "(close mill)", "unknown-name", "predicates are: at, closed, parked."),
        ("(closed mill)", "(at v)", "wrong-arity", "declared as (at ?v - vehicle ?p - place)"),
        ("(closed mill)", "(closed farm)", "unknown-name", "object 'farm' is not declared"),
        ("(closed mill)", "(closed v)", "wrong-type", "of that type are: depot, home, mill."),
        ("(closed mill)", "(closed ?p)", "unknown-name", "stands outside an action"),
        ("(closed mill)", "(at v, home)", "syntax", "Separate arguments with spaces."),
        ("b - bike", "b \u2013 bike", "syntax", "typographic dash"),
        ("(closed mill)", "closed", "syntax", "expected a fact in brackets"),
        ("(closed mill)", "(not (at v home))", "conflicting-keys", "both true and false"),
        ("mill) 2)", "mill) -2)", "wrong-type", "a number from 0"),
        ("b - bike", "b - cycle", "unknown-type", "types are: bike, place, van, vehicle."),
        ("b - bike", "v - bike", "name-clash", "already has the type 'van'"),
        ("home mill - place", "home, mill - place", "bad-name", "not commas"),
        ("(:domain post)", "(:domain mail)", "unknown-name", "Write (:domain post)."),
        ("(:metric", "(:metrics", "unknown-key", "Did you mean ':metric'?"),
        ("(:metric", "(:goal", "repeated-key", "two :goal sections"),
        ("(define", "Here it is: (define", "syntax", "Give the PDDL alone."),
        ("(total-cost)))", "(total-cost))))", "syntax", "a ')' too many"),
        ("mill - place)", "mill - place", "syntax", "(:objects …) is not closed before ':init'"),
        ("(closed mill)", "(and " * 99, "limit", "nested more than 64 deep"),
    ],
)
def test_a_faulty_problem_is_told_how_to_mend_it(old, new, code, said):
    problem = only_problem(ActionModel.from_pddl, DOMAIN, PROBLEM.replace(old, new))
    assert (problem.code, problem.file, problem.line) == (code, "problem", line_of(PROBLEM, old))
    assert said in str(problem)


@pytest.mark.parametrize("goal", ["", "(:goal)"])
def test_a_problem_with_no_goal_is_not_taken_for_solved(goal):
    text = f"(define (problem p) (:init) {goal})"
    assert only_problem(ActionModel.from_pddl, DOMAIN, text).code == "missing-key"


def test_the_faults_of_a_text_come_together_up_to_twenty():
    for count, reported in [(3, 3), (500, 20)]:
        with pytest.raises(GraphError) as raised:
            ActionModel.from_pddl(DOMAIN, PROBLEM.replace("(closed mill)", "(shut mill)" * count))
        assert len(raised.value.problems) == reported


@pytest.mark.parametrize(
    ("old", "new", "code", "said"),
    [
        ("needs: closed(p)", "need: closed(p)", "unknown-key", "Did you mean 'needs'?"),
        ("deletes: closed(p)", "deletes: close(p)", "unknown-name", "Did you mean 'closed'?"),
        ("deletes: closed(p)", "adds: not closed(p)", "syntax", "plain facts only"),
        ("needs: closed(p)", "needs: closed(q)", "unknown-name", "no parameter or constant 'q'"),
        ("needs: closed(p)", "needs: closed(p) or closed(home)", "syntax", "one fact to an item"),
        ("needs: closed(p)", "needs: [{not: closed(p)}]", "wrong-type", "not a mapping"),
        ("needs: closed(p)", "needs: closed", "wrong-arity", "takes 1 argument, but is given 0"),
        ("cost: 0.5", "cost: -1", "wrong-type", "a number from 0"),
        ("cost: 0.5", "cost: toll(p)", "unknown-name", "functions are: distance."),
        ("place: object", "place: object, vehicle: van", "wrong-type", "its own ancestor"),
        ("b: bike", "b: bike, B: bike", "name-clash", "only in letter case"),
    ],
)
def test_a_faulty_yaml_model_is_told_how_to_mend_it(old, new, code, said):
    problem = only_problem(ActionModel.from_yaml, YAML.replace(old, new))
    assert (problem.code, problem.line) == (code, line_of(YAML, old))
    assert said in str(problem)


def test_files_are_named_in_their_faults(folder):
    domain = write(folder, "d.pddl", DOMAIN)
    faulty = write(folder, "p.pddl", PROBLEM.replace("(closed", "(shut"))
    assert str(only_problem(ActionModel.load, domain, faulty)).startswith("p.pddl:4:")
    assert "two files" in only_problem(ActionModel.load, domain).message
    assert "Did you mean 'p.pddl'?" in only_problem(ActionModel.load, domain, "pp.pddl").hint


@pytest.mark.slow
def test_damaged_text_is_read_or_refused_but_never_crashes():
    rng, outcomes = random.Random(0), set()

    def damaged(text):
        tokens = re.findall(r"[()\[\]{},]|[^\s()\[\]{},]+|\s+", text)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(tokens))
            tokens[at] = rng.choice(["", "()", "[]", "-", "?", "=", "not", "1", *tokens[:at][-9:]])
        return "".join(tokens)

    for turn in range(size(500, full=1500)):
        try:
            if turn % 10 == 0:
                model = ActionModel.from_yaml(damaged(YAML))
            elif turn % 2:
                model = ActionModel.from_pddl(damaged(DOMAIN), PROBLEM)
            else:
                model = ActionModel.from_pddl(DOMAIN, damaged(PROBLEM))
        except GraphError:
            outcomes.add("refused")
        else:
            outcomes.add(ActionModel.from_pddl(*model.to_pddl()).solve().label)
    assert outcomes >= {"refused", "solved"}
