"""`qa export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import check_output, remark
from qa_lightning.errors import QAError


def export(
    run: Annotated[Path, Argument(help="A run folder or checkpoint.")],
    output: Annotated[
        Path, Option(help="The .pt or .onnx file to write. ONNX needs no torch.")
    ] = Path("model.pt"),
    words: Annotated[
        int, Option(min=0, help="Also include vectors for this many common words.")
    ] = 30_000,
    int8: Annotated[bool, Option("--int8", help="Quantise an ONNX model to 8 bits.")] = False,
    vectors: options.VectorFile = None,
    plugins: options.Plugins = None,
) -> None:
    """Write a model as one file that works on another machine."""
    from qa_lightning.inference.engine import Engine

    as_onnx = output.suffix.lower() == ".onnx"
    if int8 and not as_onnx:
        raise QAError("--int8: goes with an ONNX model, as in --output model.onnx")
    if run.suffix.lower() == ".onnx":
        raise QAError(f"{run}: an ONNX model only answers; name the run that it came from")
    options.load_plugins(plugins)
    engine = Engine([run], vectors=vectors)
    (member,) = engine.members
    check_output(output, engine.files)

    saved: Any = member.saved
    if as_onnx:  # these import torch, which the engine has found to be there
        from qa_lightning.onnx.export import export as write_onnx

        counts = write_onnx(saved, member.vectors, output, words, int8)
    else:
        from qa_lightning.storage.export import export as write_model

        counts = write_model(saved, member.vectors, output, words)
    if member.lacks_vector_file and not counts.others:
        remark(
            [f"{run}: its vector file is not available, so only the training words are included"]
        )
    line = f"Wrote {output}: {output.stat().st_size / 1e6:.1f} MB"
    if not engine.subwords:
        line += f", with {counts.trained:,} training words and {counts.others:,} others"
    if counts.own:
        line += (
            f".\nOf its words, {counts.own:,} came from your own data alone, and anyone who has the "
            "file can read them. A higher embedding.min_count in training leaves out the rare ones."
        )
    print(line)


COMMANDS = [export]
