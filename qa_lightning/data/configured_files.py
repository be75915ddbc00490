"""The files that a config names."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from qa_lightning.cache import digest, digest_of
from qa_lightning.config import PATHS, Config, expected_files, flatten, listed
from qa_lightning.data import demo, public_sets
from qa_lightning.data.files.columns import Columns
from qa_lightning.data.vectors.files import VectorFile
from qa_lightning.data.vectors.table import Vectors, identity
from qa_lightning.errors import QAError

SPLITS = ("train", "dev", "test")
UNSUPPORTED = {
    "a web address or hub name": r"^[a-z]\w+:",
    "a pattern": r"[*?]",
    "a weight outside data.weights": r"[:=]\s*[\d.]+\}?$",
    "a list in this notation": r"^\[|\.\w+[,; ]\s*.*\.\w+$",
}


def split_files(config: Config, split: str) -> list[Path]:
    """The train, dev or test files. Own training data gets no stock dev set."""
    data = config.data
    if given := listed(getattr(data, split)):
        return [Path(file) for file in given]
    if data.train or split == "test":
        return []
    if data.name == "demo":
        return [demo.demo_file(split)]
    return [public_sets.squad(split, "2.0" if data.name == "squad_v2" else "1.1")]


def data_file(config: Config, split: str) -> Path | None:
    """The split's first file. The dev set has no more than one."""
    return next(iter(split_files(config, split)), None)


def is_stock(config: Config, split: str) -> bool:
    """Whether the split holds only SQuAD or the demo. A user's file may have SQuAD's name."""
    if config.data.name == "demo" and not config.data.train and not getattr(config.data, split):
        return True
    return all(digest(file) in public_sets.SQUAD.values() for file in split_files(config, split))


def data_files(config: Config) -> dict[str, list[Path]]:
    found = {split: split_files(config, split) for split in SPLITS}
    return {split: files for split, files in found.items() if files}


def own_files(config: Config) -> list[Path]:
    """The data files that the user named. Nothing is downloaded."""
    return [Path(file) for split in SPLITS for file in listed(getattr(config.data, split))]


def names_of(files: Sequence[Path]) -> list[str]:
    """Each file's name, with as many of its folders as it takes to tell the files apart."""
    depth = 1
    while len({file.parts[-depth:] for file in files}) < len(set(files)):
        depth += 1
    return [Path(*file.parts[-depth:]).as_posix().lstrip("/") for file in files]


def check_files(config: Config, resuming: bool, takes_vectors: bool) -> None:
    """`takes_vectors` says whether the embedding can start from a vector file at all."""
    name, path, values = config.embedding.name, config.embedding.path, flatten(config.plain())
    if name == "file" and not path:
        raise QAError("embedding.path: embedding=file needs the path of a vector file")
    if path and not resuming and (name in (*public_sets.GLOVE, "random") or not takes_vectors):
        raise QAError(f"embedding.path: embedding={name} reads none; add embedding=file")
    for key in PATHS:
        files = listed(values[key])
        for file in files:
            if not Path(file).is_file():
                hint = f"; if it has moved, add {key}=FILE" if resuming else ""
                raise QAError(f"{key}={file}: no such file{hint}")
            if files.count(file) > 1:
                raise QAError(f"{key}: {file} is listed twice")
    weights, count = config.data.weights, len(listed(config.data.train)) or 1
    if weights is not None and len(weights) != count:
        raise QAError(f"data.weights={weights}: expected {count}, one for each file of data.train")


def check_form(key: str, typed: str, path: Path) -> None:
    """Refuses a value that stands for files in some way that we do not read."""
    if path.is_file():
        return
    forms = [name for name, pattern in UNSUPPORTED.items() if re.search(pattern, typed)]
    if path.is_dir():
        forms = ["a folder"]
    if forms:
        raise QAError(f"{key}={typed}: {forms[0]} is an unsupported form; {expected_files(key)}")


def vector_file(config: Config) -> VectorFile | None:
    """None if the vectors start random."""
    embedding = config.embedding
    if embedding.name in public_sets.GLOVE:
        return VectorFile(public_sets.glove(embedding.name), public_sets.GLOVE[embedding.name][1])
    if embedding.name == "random" or not embedding.path:
        return None
    return VectorFile(Path(embedding.path), embedding.member)


def usual_vector_files(config: Config) -> tuple[list[Path], str | None]:
    """Where the vector file may be without a download, and its name inside a zip."""
    embedding = config.embedding
    if embedding.name in public_sets.GLOVE:
        return list(public_sets.glove_files(embedding.name)), public_sets.GLOVE[embedding.name][1]
    return [Path(embedding.path)] if embedding.path else [], embedding.member


def read_vectors(config: Config) -> Vectors | None:
    source = vector_file(config)
    return Vectors.read(*source) if source else None


def checksums(config: Config) -> dict[str, list[str]]:
    """The SHA-256 of each input file, by the key that can name it."""
    found = {
        f"data.{split}": list(map(digest, files)) for split, files in data_files(config).items()
    }
    if source := vector_file(config):
        found["embedding.path"] = [identity(source)]
    return found


def fingerprint(config: Config, identify: Callable[[VectorFile], str] = identity) -> str:
    """Changes when the content of any input does."""
    source = vector_file(config)
    files = [path for split in sorted(SPLITS) for path in split_files(config, split)]
    columns = sorted(Columns(config.data.columns).chosen.items())
    vectors = identify(source) if source else None
    return digest_of([digest(path) for path in files], vectors, *columns)
