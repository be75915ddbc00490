from qa_lightning.model.layers import masked_log_softmax

__all__ = ["masked_log_softmax"]
