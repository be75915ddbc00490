from qa_lightning.model.network import ResidualLayer

__all__ = ["ResidualLayer"]
