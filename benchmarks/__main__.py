"""`python -m benchmarks [PART ...] [--json FILE]`."""

import argparse
import tempfile
from dataclasses import asdict
from pathlib import Path

import torch

from benchmarks import collection, overhead, processes, serving, shipping, steps
from benchmarks.harness import Bench
from qa_lightning.atomic import write_json
from qa_lightning.machine import hardware, tune_process
from qa_lightning.model.fast import c_library
from qa_lightning.training.provenance import provenance

PARTS = {
    part.__name__: part
    for part in (
        *(
            steps.training,
            steps.readers,
            steps.bf16,
            steps.kernels,
        ),
        *(overhead.overhead, overhead.batches, overhead.host),
        *(processes.preparation, processes.scaling, processes.answering, collection.collection),
        *(shipping.onnx, shipping.transformers, serving.serving),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("parts", nargs="*", help=f"default: all of {', '.join(PARTS)}")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    parser.add_argument("--rounds", type=int, default=3, help="timed repeats of each comparison")
    parser.add_argument("--threads", type=int, help="default: torch's")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")

    tune_process(arguments.threads)  # for the baseline too
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(torch.device(arguments.device), arguments.rounds, Path(scratch))
        setting = {
            "hardware": hardware(bench.device),
            "data": "SQuAD, GloVe 6B 50d"
            if bench.real
            else "a stand-in, as SQuAD is not available",
            "kernel": "compiled" if c_library.load() else "none",
        }
        print("; ".join(f"{key}: {value}" for key, value in setting.items()))
        figures: dict[str, list[object]] = {}
        for name in arguments.parts or PARTS:
            figures[name] = []
            for figure in PARTS[name](bench):
                print(figure, flush=True)
                figures[name].append(asdict(figure))
    if arguments.json:
        write_json(
            arguments.json, {"format_version": 1} | setting | provenance() | {"figures": figures}
        )


if __name__ == "__main__":
    main()
