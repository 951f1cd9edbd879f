"""The parsed rows that a peer trains on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from speed.models import CHUNK_ROWS
from speed.peers.worker import Job


class Arrays(NamedTuple):
    columns: list[np.ndarray]  # ids, numbers and labels, each [chunk, step, row, width]
    table_rows: int
    used_rows: np.ndarray


def load(job: Job) -> Arrays:
    with np.load(Path(job["data"]) / "rows.npz") as saved:
        ids, numbers, label = saved["ids"], saved["numbers"], saved["label"][:, None]
    is_used = np.zeros(ids.max() + 1, bool)
    is_used[ids] = True
    if job["renumbered"]:
        ids = (is_used.cumsum(dtype=np.int32) - 1)[ids]  # in order, so padding stays 0
        is_used = is_used[is_used]
    shape = len(ids) // CHUNK_ROWS, CHUNK_ROWS // job["batch"], job["batch"]
    columns = [column.reshape(*shape, column.shape[1]) for column in (ids, numbers, label)]
    return Arrays(columns, len(is_used), np.flatnonzero(is_used))
