"""Run the harness and its peers on every contest, then print the table and draw the plot.

A contestant is run only where results.csv has no row for it, or where --again names it.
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


def run(contestant, contest, tables, peer_python):
    """With no plugin and an empty store."""
    with tempfile.TemporaryDirectory() as scratch:
        out, cv_loss = Path(scratch, "out.csv"), None
        if contestant in OURS:
            (folder := Path(scratch, "competitions", "contest")).mkdir(parents=True)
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
    return np.exp(np.log(ratios.drop(TOO_NOISY, errors="ignore")).mean())


def summarise(results):
    loss, cv_loss, seconds = (
        results[column].unstack().reindex(columns=[*OURS, *PEERS])
        for column in ("loss", "cv_loss", "seconds")
    )
    relative = geometric_mean(loss.div(loss[PEERS].min(axis=1), axis=0))
    print("| | " + " | ".join(loss) + " |\n" + "|---" * (loss.shape[1] + 1) + "|")
    for name, row in loss.iterrows():
        cells = [
            "" if np.isnan(x) else f"{x:#.4g} in {seconds.loc[name, who]:.0f} s" for who, x in row.items()
        ]
        print(f"| {name} | " + " | ".join(cells) + " |")
    print(
        "| against the best peer | "
        + " | ".join(f"{x:.3f} in {t:.1f} s" for x, t in zip(relative, geometric_mean(seconds), strict=True))
        + " |\n"
    )
    for ours in OURS:
        ratios = {
            peer: [geometric_mean(each[ours] / each[peer]) for each in (loss, seconds)] for peer in PEERS
        }
        print(ours, "loss and time against", {peer: f"{a:.3f}, {b:.3f}" for peer, (a, b) in ratios.items()})
        gap = (1 - cv_loss[ours] / loss[ours]).drop(TOO_NOISY, errors="ignore").mean()
        print(ours, f"CV loss is on average {gap:+.2%} below test loss")
    plot(relative, geometric_mean(seconds))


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
    parser.add_argument("tables", type=Path, help="where the contests' files are, or are to be built")
    parser.add_argument("--peer-python", help="the interpreter of the peers' environment")
    parser.add_argument("--only", nargs="*", default=[*OURS, *PEERS], choices=[*OURS, *PEERS])
    parser.add_argument("--again", nargs="*", default=[], choices=[*OURS, *PEERS])
    arguments = parser.parse_args()
    tables, results = arguments.tables.resolve(), pd.read_csv(RESULTS, index_col=["contest", "contestant"])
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
    summarise(results)


if __name__ == "__main__":
    main()
