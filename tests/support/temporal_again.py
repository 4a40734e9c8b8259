"""Which tests run a second time, with their `load` bound to Temporal: `pytest -k on_temporal`."""

# A usual run takes every fourth case. That command, or ROLEGRAPH_FULL=1, takes them all.
EVERY = 4

MODULES = {
    "test_approvals",
    "test_certainty",
    "test_edges",
    "test_effects",
    "test_ledgerly_cases",
    "test_model_planner",
    "test_own_steps",
    "test_prompts",
    "test_replay",
    "test_roles",
    "test_rules",
    "test_subagents",
    "test_values",
}

# These expect calls that may run together to start in the plan's order, which a task queue does
# not promise. They run with one activity at a time.
IN_ORDER = {
    "test_the_items_of_a_step_with_recheck_wait_for_all_its_answers",
}

# The tests of those modules that cannot apply, by the reason.
EXCEPT = {
    "It loads a second version, which tests/hosts/test_versions.py does on Temporal.": {
        "test_a_run_does_not_move_to_a_graph_in_which_its_executor_is_a_planner",
    },
    "It needs a virtual clock, and Temporal's is real.": {
        "test_backoff_doubles_with_jitter",
        "test_a_budget_of_seconds_cuts_off_reads_but_lets_a_write_finish",
        "test_tokens_and_cost_are_counted_exactly_and_by_node",
        "test_a_budget_holds_at_any_width_without_running_the_calls_one_by_one",
        "test_subagents_run_side_by_side_and_their_use_counts_as_the_callers",
    },
    "No read starts early on Temporal.": {
        "test_reads_start_while_the_plan_streams_and_writes_wait_for_all_of_it",
        "test_early_reads_of_a_plan_that_fails_are_counted_within_the_budget_and_stopped",
        "test_an_early_read_does_not_stand_for_one_that_a_repair_puts_after_a_write",
    },
    "A secret input is refused on Temporal.": {"test_a_model_never_sees_a_secret"},
    "A caller that leaves does not interrupt a run on Temporal.": {
        "test_an_interrupted_subagent_retraces_its_steps_even_with_a_planner_that_varies",
    },
    "It runs the command, and never calls `load`.": {
        "test_the_command_line_pauses_and_resumes_in_another_process",
    },
    "Its 10,000 visits take minutes. test_temporal has a long run with a short history.": {
        "test_a_long_run_is_not_cut_off_by_langgraphs_recursion_limit",
    },
}
