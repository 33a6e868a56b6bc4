"""The commands that train, compare and report."""

import inspect
import json
from argparse import Namespace
from contextlib import closing
from importlib import import_module

from synenv import envs
from synenv.bench import results
from synenv.bench.metric import Metric
from synenv.bench.report import summary, tables
from synenv.bench.scoring import classes
from synenv.bench.training import roster
from synenv.bench.training.job import seed_list
from synenv.bench.training.train import train
from synenv.cli.tasks import input_files, named_task
from synenv.cli.terminal import progress_bar, say, show
from synenv.envs import lookup
from synenv.files import check_ours, check_writable, write_ours


def run_list(arguments: Namespace) -> None:
    docs = {id: inspect.getdoc(lookup.task_class(id)) or "-" for id in envs.IDS}
    tasks = [{"id": id, "task": doc.splitlines()[0]} for id, doc in docs.items()]
    show("Environments", tasks, numbers=False)
    agents = [{"name": agent.name, "method": agent.summary} for agent in roster.agents().values()]
    show("Agents", agents, numbers=False)


def run_train(arguments: Namespace) -> int:
    agent = roster.find(arguments.agent)
    options, (env_id, env_kwargs) = dict(arguments.set), named_task(arguments)
    with closing(lookup.make(env_id, env_kwargs)) as env:
        agent.settings(env, options)  # so that `--set steps=` and the like are refused by name
        metric, uneven = Metric.of(env), classes.uneven_rows(env)
    if arguments.save:
        if not agent.has_policy_file:
            raise ValueError(f"{agent.name} has no policy file, so --save does not apply")
        check_writable(arguments.save, input_files(arguments))
    with progress_bar(f"{agent.name} on {arguments.env}") as progress:
        budget = (arguments.seeds, arguments.steps, arguments.workers)
        runs = train(env_id, agent, *budget, dict(env_kwargs), progress=progress, **options)
    rows = summary.as_rows(runs, classes.measures(runs, uneven))
    show(arguments.env, [summary.outcome(agent.name, rows, metric)])
    if arguments.save:
        agent.save(runs.policy(0), runs.settings, arguments.save)
        say(f"Saved the policy of seed 0 to {arguments.save}")
    return int(runs.diverged.all())


def run_reproduce(arguments: Namespace) -> None:
    from synenv.bench.report import plots
    from synenv.bench.reproduce import Request

    module = import_module(f"synenv.bench.reproduce.{arguments.what}")
    seeds = None if arguments.seeds is None else len(seed_list(arguments.seeds))
    page = arguments.out / f"{arguments.what}.md"
    picture = page.with_suffix(".png")
    check_ours(page, picture)
    with progress_bar(arguments.what) as progress:
        exhibit = module.run(Request(seeds, arguments.workers, progress))
    for title, table in exhibit.tables.items():
        show(title, table)
    for note in exhibit.notes:
        say(note)
    notes = "".join(f"{tables.markdown_text(note)}\n" for note in exhibit.notes)
    say(f"Wrote {write_ours(page, (tables.as_markdown(exhibit.tables) + notes).encode())}")
    if exhibit.figure:
        say(f"Wrote {write_ours(picture, plots.rendered(exhibit.figure, 'png'))}")


def run_bench(arguments: Namespace) -> int:
    from synenv.bench.suites.resuming import run_suite

    with progress_bar(f"suite {arguments.suite}") as progress:
        where = {name: getattr(arguments, name) for name in ("workers", "scheduler", "imports")}
        table = run_suite(arguments.suite, arguments.out, progress=progress, **where)
    for task in summary.by_task(table):
        show(task.name, summary.summarise(task))
    say(summary.LEGEND)
    for row in (failures := summary.failures(table)):
        say("synenv: {runs} runs of {agent} on {env} failed: {error}".format(**row), stderr=True)
    say(f"Wrote {arguments.out / results.FILE_NAME}. The report is {arguments.out / 'report.html'}")
    return int(bool(failures))


def run_tune(arguments: Namespace) -> None:
    from synenv.bench.tuning import tune
    from synenv.bench.tuning.search_spaces import search_space

    fixed, (env_id, env_kwargs) = dict(arguments.set), named_task(arguments)
    with closing(lookup.make(env_id, env_kwargs)) as env:
        spaces = {agent: search_space(env, agent) for agent in arguments.agents}
        for agent in spaces:
            roster.find(agent).settings(env, fixed)  # refuses a bad option before any trial
    for agent, space in spaces.items():
        budget = arguments.steps, arguments.trials, arguments.seeds, arguments.workers
        with progress_bar(f"tuning {agent}") as progress:
            trials = tune(env_id, agent, *budget, dict(env_kwargs), space, progress, fixed)
        rows = [{"objective": f"{trial.objective:.4g}", **trial.settings} for trial in trials]
        show(f"{agent} on {arguments.env}, best first", rows)
        pairs = ", ".join(f"{name} = {json.dumps(v)}" for name, v in trials[0].settings.items())
        say(f"options = {{ {pairs} }}")


def run_report(arguments: Namespace) -> None:
    from synenv.bench.report import write_report

    say(f"Wrote {', '.join(map(str, write_report(arguments.folder)))}")
