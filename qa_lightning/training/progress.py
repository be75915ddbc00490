"""A progress bar on a terminal, and plain lines anywhere else."""

import sys
import time
from typing import Any

from lightning import Trainer
from tqdm import tqdm

SECONDS_BETWEEN_UPDATES = {True: 0.2, False: 30}  # on a terminal, and not


class Progress:
    def __init__(self) -> None:
        self.loss: float | None = None
        self._bar: Any = None
        self._first: tuple[float, int] | None = None  # a time and a step, to measure speed from
        self._shown = time.monotonic()

    def step(self, trainer: Trainer, done: int) -> None:
        now, step, total = time.monotonic(), trainer.global_step, int(trainer.num_training_batches)
        self._first = self._first or (now, step)
        terminal = sys.stdout.isatty()
        if step == self._first[1] or now - self._shown < SECONDS_BETWEEN_UPDATES[terminal]:
            return
        self._shown = now
        steps = ((trainer.max_epochs or 0) - trainer.current_epoch) * total - done
        if trainer.max_steps > 0:
            steps = min(steps, trainer.max_steps - step)
        left = steps * (now - self._first[0]) / (step - self._first[1])
        for timer in trainer.callbacks:  # type: ignore[attr-defined]
            if hasattr(timer, "time_remaining"):
                left = min(left, max(0, timer.time_remaining()))
        epoch = f"epoch {trainer.current_epoch + 1}/{trainer.max_epochs}"
        status = "" if self.loss is None else f"loss {self.loss:.3f}, "
        status += f"{tqdm.format_interval(left)} left"
        if not terminal:
            print(f"{epoch}, step {done}/{total}, {status}", flush=True)
            return
        if self._bar is None:
            layout = "{desc} |{bar}| {n}/{total}{postfix}"
            self._bar = tqdm(total=total, file=sys.stdout, leave=False, bar_format=layout)
        self._bar.n, self._bar.desc = done, epoch
        self._bar.set_postfix_str(status)

    def evaluating(self) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str("evaluating")

    def evaluated(self, epochs: float, split: str, scores: dict[str, float]) -> None:
        self.close()
        print(
            f"epoch {epochs:.3g}: {split} EM {scores[f'{split}/exact_match']:.2f}, "
            f"F1 {scores[f'{split}/f1']:.2f}; training sample F1 {scores['train_sample/f1']:.2f}",
            flush=True,
        )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
