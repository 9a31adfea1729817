"""Run the harness and its peers on every contest, then print the tables and draw the plot.

A contestant is run only where results.csv has no row for it, or where --again names it. Without a folder of
tables nothing is run or drawn, and the figures of results.csv are printed.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from contest import CONTESTS
from matplotlib.figure import Figure

from harness.base.measuring import measure

HERE = Path(__file__).parent
RESULTS, PLOT = HERE / "results.csv", HERE.parents[1] / "docs" / "loss-against-time.svg"
OURS = {"harness-quick": ["--preset", "quick"], "harness": [], "harness-budget": ["--budget", "120"]}
PEERS = ["sklearn", "flaml", "autogluon-medium", "autogluon-v150", "autogluon-best"]
TOO_NOISY = "titanic"  # 418 test rows
LARGEST = "flights"  # AutoGluon runs out of time on it


def run(contestant, contest, tables, peer_python):
    """With no plugin and an empty store."""
    with tempfile.TemporaryDirectory() as scratch:
        out, cv_loss = Path(scratch, "out.csv"), None
        if contestant in OURS:
            folder = Path(scratch, "competitions", "contest")
            folder.mkdir(parents=True)
            settings = f'id = "{contest.id}"\ntarget = "{contest.target}"\nmetric = "{contest.metric}"\n'
            (folder / "competition.toml").write_text(settings)
            flags = ["--data", tables / contest.name, "--out", out, "--json", *OURS[contestant]]
            measured = measure([sys.executable, "-m", "harness", "run", "contest", *flags], Path(scratch))
            cv_loss = round(contest.as_loss(json.loads(measured.output)["cv_score"]), 5)
        else:
            measured = measure(
                [peer_python, HERE / "peer.py", contestant, contest.name, tables, out], Path(scratch)
            )
        return (
            round(contest.loss(tables, out), 5),
            cv_loss,
            round(measured.seconds, 1),
            measured.peak_bytes >> 20,
        )


def geometric_mean(ratios):
    return np.exp(np.log(ratios).mean())


def print_table(header, rows):
    print()
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")


def print_cells(loss, seconds, relative, typical):
    def cell(name, who):
        value = loss.loc[name, who]
        return "" if np.isnan(value) else f"{value:#.4g} in {seconds.loc[name, who]:.0f} s"

    rows = [[name, *(cell(name, who) for who in loss)] for name in loss.index]
    means = [f"{relative[who]:.3f} in {typical[who]:.1f} s" for who in loss]
    print_table(["", *loss], [*rows, ["against the best peer", *means]])


def print_ratios(loss, seconds):
    rivals = loss[PEERS].assign(**{"the best peer": loss[PEERS].min(axis=1)})
    rows = []
    for ours in OURS:
        for peer in rivals:
            ratios = (loss[ours] / rivals[peer]).dropna()
            figures = [
                geometric_mean(ratios),
                ratios.median(),
                geometric_mean(ratios.drop(LARGEST, errors="ignore")),
            ]
            wins = f"{(ratios < 1).sum()} of {len(ratios)}"
            time = f"{geometric_mean(seconds[ours] / seconds[peer]):.3f}" if peer in PEERS else ""
            rows.append([ours, peer, *(f"{each:.3f}" for each in [*figures, ratios.max()]), wins, time])
    print_table(["Run", "Against", "Loss", "Median", f"Without `{LARGEST}`", "Worst", "Wins", "Time"], rows)


def print_gaps(loss, cv_loss, peak_mb):
    rows = []
    for ours in OURS:
        gaps = 1 - cv_loss[ours] / loss[ours]
        widest = gaps.abs().idxmax()
        means = [f"{gaps.mean():+.1%}", f"{gaps.abs().mean():.1%}"]
        rows.append([ours, *means, f"{gaps[widest]:+.1%} on `{widest}`", f"{peak_mb[ours].max():,.0f} MiB"])
    print_table(["Run", "Mean gap", "Mean absolute gap", "Widest gap", "Peak memory"], rows)


def summarise(results):
    """Print the tables. Returns each contestant's mean loss against the best peer's, and its mean time."""
    everything = {name: results[name].unstack().reindex(columns=[*OURS, *PEERS]) for name in results}
    counted = {name: table.drop(TOO_NOISY, errors="ignore") for name, table in everything.items()}
    loss = counted["loss"]
    relative = geometric_mean(loss.div(loss[PEERS].min(axis=1), axis=0))
    typical = geometric_mean(counted["seconds"])
    print_cells(everything["loss"], everything["seconds"], relative, typical)
    print_ratios(loss, counted["seconds"])
    print_gaps(loss, counted["cv_loss"], counted["peak_mb"])
    return relative, typical


def plot(relative, seconds):
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(seconds[list(OURS)], relative[list(OURS)], "o-", color="#1f6feb")
    axes.plot(seconds[PEERS], relative[PEERS], "s", color="#6e7781")
    for name in relative.index:
        axes.annotate(
            name, (seconds[name], relative[name]), (0, 6), textcoords="offset points", ha="center", size=9
        )
    axes.axhline(1, color="#6e7781", linewidth=0.5)
    axes.set(
        xscale="log",
        xlabel="seconds, whole process",
        ylabel="test loss against the best peer's",
        xmargin=0.15,
        ymargin=0.1,
    )
    axes.xaxis.set_major_formatter("{x:g}")
    figure.savefig(PLOT, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", type=Path, nargs="?", help="where the contests' files are, or are to be built"
    )
    parser.add_argument("--peer-python", help="the interpreter of the peers' environment")
    parser.add_argument("--only", nargs="*", default=[*OURS, *PEERS], choices=[*OURS, *PEERS])
    parser.add_argument("--again", nargs="*", default=[], choices=[*OURS, *PEERS])
    arguments = parser.parse_args()
    results = pd.read_csv(RESULTS, index_col=["contest", "contestant"])
    if arguments.tables is None:
        summarise(results)
        return
    tables = arguments.tables.resolve()
    for contest in CONTESTS.values():
        if contest.source and not (tables / contest.name).exists():
            contest.build(tables)
        for contestant in [*OURS, *(PEERS if arguments.peer_python else [])]:
            wanted = contestant in arguments.again or (contest.name, contestant) not in results.index
            endless = (contest.name, contestant) == ("flights", "sklearn")  # its forest has no time limit
            if wanted and contestant in arguments.only and not endless and (tables / contest.name).exists():
                results.loc[(contest.name, contestant), :] = run(
                    contestant, contest, tables, arguments.peer_python
                )
                results = results.sort_index()
                results.to_csv(RESULTS, float_format="%.8g")
    plot(*summarise(results))


if __name__ == "__main__":
    main()
