"""The `callbacks` group: some of Lightning's own, by name."""

from typing import Any

from lightning import Callback
from lightning.pytorch.callbacks import DeviceStatsMonitor, EarlyStopping, LearningRateMonitor

from qa_lightning.config import Config
from qa_lightning.errors import QAError, one_line
from qa_lightning.training.monitor import TERMS

STOCK: dict[str, type[Callback]] = {
    "early_stopping": EarlyStopping,
    "learning_rate_monitor": LearningRateMonitor,
    "device_stats_monitor": DeviceStatsMonitor,
}
SCORES = ("loss", "exact_match", "f1")
TRAINING = ("train/loss", "train/lr", "train/grad_norm", "train/examples_per_second")


def build_callbacks(config: Config) -> list[Callback]:
    split, built = config.data.selection, []
    logged = [*(f"{name}/{key}" for name in (split, "train_sample") for key in SCORES), *TRAINING]
    for name, given in config.callbacks.items():
        if name not in STOCK:
            raise QAError(f"callbacks.{name}: no such callback; choose from {', '.join(STOCK)}")
        options: dict[str, Any] = dict(given)
        if name == "early_stopping":
            monitor = options["monitor"] = options.get("monitor") or f"{split}/f1"
            is_term = str(monitor).startswith(TERMS)  # their names are known only after a step
            if monitor not in logged and not is_term:
                choices = ", ".join(logged)
                raise QAError(f"callbacks.{name}.monitor={monitor}: choose from {choices}")
            is_loss = is_term or monitor.endswith("/loss")
            options["mode"] = options.get("mode") or ("min" if is_loss else "max")
            options.setdefault("check_on_train_epoch_end", False)  # so that last.ckpt has its count
            if type(options.get("patience", 0)) is not int:
                raise QAError(f"callbacks.{name}.patience={options['patience']}: expected int")
        try:
            built.append(STOCK[name](**options))
        except Exception as error:  # Lightning raises half a dozen kinds for a wrong argument
            raise QAError(f"callbacks.{name}: {one_line(error)}") from error
    return built
