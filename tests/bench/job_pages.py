"""A job's page with 1,000 tasks against 10, and the list of 100,000 jobs against 1,000."""

from contextlib import ExitStack
from functools import partial

from tests.bench import history, pages
from tests.bench.timing import interleaved
from tests.support.browser import Browser

ROUNDS = 31
SETTINGS = pages.SETTINGS | {"A2A_LOOP_SCAN_SECONDS": "86400"}
# Each gives the number of a task's parent from its own number, n. The first task is 0.
SHAPES = {"wide": "0", "bushy": "(n - 1) / 3", "deep": "greatest(n - 11, 0)"}

# Tasks go among the agents of two teams, and the member may see about half of a job. A tenth of
# the tasks have failed, and a tenth still work.
_JOBS = """
INSERT INTO contracts_job (
    id, first_task_id, caller_id, created_at, expires_at, max_tasks, max_depth, task_count
) SELECT md5('{name}' || j)::uuid, md5('{name}' || j || '/0')::uuid, md5('agent' || {caller})::uuid,
         now() - interval '2 hours' - j * interval '1 second', now() + interval '1 day', 1000, 100, {size}
FROM generate_series(1, {jobs}) j;

WITH RECURSIVE tree AS (
    SELECT n, CASE WHEN n > 0 THEN {parent} END AS parent FROM generate_series(0, {size} - 1) n
), placed AS (
    SELECT 0 AS n, NULL::integer AS parent, 1 AS depth, NULL::integer AS caller, 1 AS agent
    UNION ALL
    SELECT tree.n, tree.parent, depth + 1, agent, (agent + 1 + tree.n % 11) % 12
    FROM placed JOIN tree ON tree.parent = placed.n
)
INSERT INTO contracts_task (
    id, contract_id, conversation_id, caller_id, agent_id, job_id, parent_id, depth, lineage, state,
    first_turn, last_turn, created_at, updated_at, expires_at, tokens, cost,
    progress_text, progress_fraction, progress_at
) SELECT md5('{name}' || j || '/' || n)::uuid, md5('open1')::uuid, md5('open1')::uuid,
         md5('agent' || coalesce(caller + {caller}, {caller}))::uuid,
         md5('agent' || agent + {caller})::uuid, md5('{name}' || j)::uuid,
         md5('{name}' || j || '/' || parent)::uuid, depth, ARRAY[md5('{name}' || j)::uuid],
         CASE n % 10 WHEN 3 THEN 'failed' WHEN 7 THEN 'working' ELSE 'completed' END, 1, 1,
         start, start + (1 + n % 17) * interval '20 seconds', now() + interval '1 day',
         1000 + n, 0.0125, 'Reading part ' || n, 0.5, start
FROM placed, generate_series(1, {jobs}) j,
     LATERAL (SELECT now() - interval '2 hours' + (n - j) * interval '1 second' AS start) opening
"""


def ratios():
    """The worst shape of job, and the worst list, for an admin and for a member."""
    with ExitStack() as stack:
        few, many = (_filled(stack, count) for count in (1_000, 100_000))
        jobs = {shape: [_add_job(many, shape, size) for size in (10, 1000)] for shape in SHAPES}
        for each in (few, many):
            each.sql("VACUUM ANALYZE")
        figures = {}
        for role in ("admin", "member"):
            browsers = [stack.enter_context(Browser(each.url)) for each in (few, many)]
            for browser in browsers:
                browser.sign_in(role)
            compared = {
                "job_page_1000_vs_10": {
                    shape: [(browsers[1], path) for path in paths] for shape, paths in jobs.items()
                },
                "job_list_large_vs_small": {
                    path: [(each, path) for each in browsers]
                    for path in ("/jobs", "/jobs?show=all")
                },
            }
            for figure, cases in compared.items():
                found = []
                for loads in cases.values():
                    small, large = interleaved(
                        ROUNDS, *(partial(pages.load, *each) for each in loads)
                    )
                    found.append(large / small)
                figures[f"{role}_{figure}"] = max(found)
        return figures


def _filled(stack, count):
    """An instance in which a twentieth of the jobs delegate, and a tenth are the member's."""
    instance = pages.with_people(stack, SETTINGS)
    history.add_open_contracts(instance, 1)
    for name, jobs, size in (("single", count * 19 // 20, 1), ("small", count // 20, 4)):
        caller = "CASE j % 10 WHEN 0 THEN 0 ELSE 20 END"
        instance.sql(_JOBS.format(name=name, jobs=jobs, size=size, parent="0", caller=caller))
    return instance


def _add_job(instance, shape, size):
    name = f"{shape}-{size}-"
    instance.sql(_JOBS.format(name=name, jobs=1, size=size, parent=SHAPES[shape], caller="0"))
    return f"/jobs/{instance.column('SELECT md5(%s)::uuid', f'{name}1')[0]}"
