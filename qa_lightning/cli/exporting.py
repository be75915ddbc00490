"""`qa export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.outputs import Force, Output
from qa_lightning.errors import QAError
from qa_lightning.shipped import BUILTIN_TORCH, is_builtin


def export(
    run: Annotated[Path, Argument(help="A run folder or checkpoint.")],
    output: Annotated[
        Path, Option(help="The .pt or .onnx file to write. ONNX needs no torch.")
    ] = Path("model.pt"),
    words: Annotated[
        int, Option(min=0, help="Also include vectors for this many common words.")
    ] = 30_000,
    int8: Annotated[bool, Option("--int8", help="Quantise an ONNX model to 8 bits.")] = False,
    force: Force = False,
    vectors: options.VectorFile = None,
    plugins: options.Plugins = None,
) -> None:
    """Write a model as one file that works on another machine."""
    from qa_lightning.inference.engine import Engine

    target = Output(output, "model", [".pt", ".onnx"], force, [run, vectors, *(plugins or [])])
    as_onnx = target.ending == ".onnx"
    if int8 and not as_onnx:
        raise QAError("--int8: goes with an ONNX model, as in --output model.onnx")
    if run.suffix.lower() == ".onnx":
        raise QAError(f"{run}: an ONNX model only answers; name the run that it came from")
    options.load_plugins(plugins)
    engine = Engine([BUILTIN_TORCH if is_builtin(run) else run], vectors=vectors)
    (member,) = engine.members
    target.check_not_among(engine.files)

    saved: Any = member.saved
    if as_onnx:  # these import torch, which the engine has found to be there
        from qa_lightning.onnx.export import export as write_onnx

        with target.writing():
            counts = write_onnx(saved, member.vectors, output, words, int8)
    else:
        from qa_lightning.storage.export import export as write_model

        with target.writing():
            counts = write_model(saved, member.vectors, output, words)
    line = f"Wrote {output}"
    if output.is_file():
        line += f": {output.stat().st_size / 1e6:.1f} MB"
    if not (engine.subwords or saved.vocabulary.subword_table):
        line += f", with {counts.trained:,} training words and {counts.others:,} others"
    if counts.own:
        line += (
            f".\nOf its words, {counts.own:,} came from your own data alone, and anyone who has "
            "the file can read them. A higher embedding.min_count in training drops the rare ones."
        )
    print(line)


COMMANDS = [export]
