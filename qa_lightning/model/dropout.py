from qa_lightning.model.layers import Dropout

__all__ = ["Dropout"]
