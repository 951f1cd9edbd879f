"""Generates rows as text for Weft, and as arrays and text for its peers. Usage: KIND ROWS IDS FOLDER"""

import sys
from pathlib import Path

import clicks
import numpy as np

SKEW, HISTORY, TOPICS = 1.05, 20, 50


def write_click_text(rows: int, ids: int, folder: Path) -> clicks.Clicks:
    made = clicks.generate(rows, seed=0, skew=SKEW, ids_per_field=ids)
    clicks.write_tsv(folder / "rows.tsv", made)
    return made


def write_clicks(rows: int, ids: int, folder: Path) -> None:
    made = write_click_text(rows, ids, folder)
    clicks.write_vw(folder / "rows.vw", made)
    np.savez(folder / "rows.npz", ids=made.ids.astype(np.int32), numbers=made.dense, label=made.label)


def write_histories(rows: int, ids: int, folder: Path) -> None:
    """A row is a candidate, then a history in which 0 is padding. Half of the histories are full.

    A click depends on the candidate, on the items of the history, and on whether they share its topic.
    """
    rng = np.random.default_rng(0)
    cdf = np.cumsum(np.arange(1, ids + 1) ** -SKEW)
    items = 1 + (cdf / cdf[-1]).searchsorted(rng.random((rows, 1 + HISTORY))) * 611_953 % ids
    lengths = np.minimum(rng.integers(1, 2 * HISTORY, rows), HISTORY)
    items *= np.arange(1 + HISTORY) <= lengths[:, None]
    candidate, history = items[:, 0], items[:, 1:]
    appeal, mood = rng.normal(0, 1, (2, ids + 1))
    logit = appeal[candidate] + (mood[history] * (history > 0)).sum(1) / np.sqrt(lengths) - 1
    logit += ((history % TOPICS == candidate[:, None] % TOPICS) & (history > 0)).any(1)
    label = (rng.random(rows) < 1 / (1 + np.exp(-logit))).astype(np.float32)
    with (folder / "rows.tsv").open("w") as text:
        text.write("label\titem\thistory\n")
        for y, row, length in zip(label.tolist(), items, lengths.tolist()):
            item, *earlier = map(str, row[: 1 + length].tolist())
            text.write(f"{y:.0f}\t{item}\t{' '.join(earlier)}\n")
    np.savez(folder / "rows.npz", ids=items.astype(np.int32), numbers=np.zeros((rows, 0), np.float32), label=label)


if __name__ == "__main__":
    kind, rows, ids, folder = sys.argv[1:]
    writers = {"clicks": write_clicks, "click-text": write_click_text, "histories": write_histories}
    writers[kind](int(rows), int(ids), Path(folder))
