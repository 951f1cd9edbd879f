"""FBGEMM's table, which updates its rows while the gradient flows back. It is what TorchRec's fused tables run on."""

from typing import Any


def fused_table(rows: int, dim: int, rule: str, learning_rate: float, epsilon: float) -> Any:
    # Imported here, so that PyTorch's own tables are still tried where FBGEMM is missing.
    from fbgemm_gpu import split_table_batched_embeddings_ops_training as tables

    return tables.SplitTableBatchedEmbeddingBagsCodegen(
        [(rows, dim, tables.EmbeddingLocation.HOST, tables.ComputeDevice.CPU)],
        optimizer=tables.OptimType[f"EXACT_{rule.upper()}"],
        learning_rate=learning_rate,
        eps=epsilon,
        bounds_check_mode=tables.BoundsCheckMode.NONE,
        stochastic_rounding=False,
    )
