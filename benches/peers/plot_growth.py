"""Draws time against rows, from the table that the `growth` section of the workloads benchmark prints.

Usage: cargo bench -p sain-benches --bench workloads -- growth | python plot_growth.py growth.svg
"""

import sys

import matplotlib.pyplot as plt

SERIES = {"Plain scan": "#555555", "One query": "#0072b2", "In a batch": "#d55e00"}


def main() -> None:
    cells = [line.strip("| \n").split(" | ") for line in sys.stdin]
    rows = [[float(cell) for cell in row[:4]] for row in cells if row[0].isdigit()]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for column, (name, colour) in enumerate(SERIES.items(), start=1):
        axes.loglog([row[0] for row in rows], [row[column] for row in rows], "o-", label=name, color=colour)
    axes.set(xlabel="Records, of 32 mixed criteria", ylabel="Microseconds per query, k = 10")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(sys.argv[1], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
