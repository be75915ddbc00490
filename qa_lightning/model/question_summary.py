from qa_lightning.model.network import QuestionSummary

__all__ = ["QuestionSummary"]
