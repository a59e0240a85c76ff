"""The file format of a saved run: an uncompressed zip of `run.json` and `.npy` arrays."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcframework._support import labels
from mcframework._support.files import write_atomically
from mcframework.engine.snapshot import CURVE_BINS, Snapshot
from mcframework.protocols import Layout, StateValues
from mcframework.results import migration
from mcframework.results.identity import Identity
from mcframework.results.result import Result

FORMAT, VERSION = "mcframework run", 2
_HEADER = "run.json"
_PLAIN = ("gamma", "seed", "max_steps", "compiled", "settings", "rows_are_states")


def write(result: Result, path: Path) -> None:
    """Replace the file at `path`, or leave it as it was."""
    snapshot, values = result.snapshot, result.state_values
    wanted = {f"memory/{name}": array for name, array in snapshot.memory.items()}
    wanted |= {"legal": snapshot.legal, "curve": snapshot.curve}
    wanted |= {"q": result.q, "counts": result.counts}
    if result.estimates is not None:
        wanted["estimates"] = result.estimates
    if values is not None:
        wanted |= {"v": values.v, "standard_error": values.standard_error}
    wanted |= {f"history/{name}": array for name, array in (result.history or {}).items()}
    members: dict[int, str] = {}
    header = {
        "format": FORMAT,
        "version": VERSION,
        **{name: getattr(result, name) for name in _PLAIN},
        "episodes": snapshot.episodes,
        "steps": snapshot.steps,
        "generator": snapshot.generator,
        "notes": values and values.notes,
        "layout": result.layout,
        "identity": result.identity._asdict(),
        "labels": [
            None if n is None else labels.to_json(n)
            for n in (result.state_labels, result.action_labels)
        ],
        # An array that serves under two names is stored once.
        "arrays": {name: members.setdefault(id(a), f"{name}.npy") for name, a in wanted.items()},
    }
    text = json.dumps(header)
    if not path.resolve().parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: its folder does not exist. Create it first.")
    with write_atomically(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_HEADER, text)
        for name, array in wanted.items():
            if members[id(array)] == f"{name}.npy":
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: Path) -> Result:
    """The run in a file. Nothing in the file is ever executed."""
    with path.open("rb") as file:
        foreign = ValueError(f"{path} is not a saved mcframework run. Give a file from `run.save`.")
        if _HEADER.encode() not in file.read(64):
            raise foreign
        try:
            archive = zipfile.ZipFile(file)
            header = json.loads(_open(archive, _HEADER).read())
            if header.get("format") == FORMAT and header["version"] <= VERSION:
                return _result(header, archive)
        except Exception as error:
            raise ValueError(
                f"{path} is truncated or damaged ({error}). Copy it again, or use an earlier save."
            ) from error
    if header.get("format") != FORMAT:
        raise foreign
    raise ValueError(
        f"{path} has format version {header['version']}, which is newer than the {VERSION} that "
        "this release reads. Upgrade mcframework."
    )


def _open(archive: zipfile.ZipFile, name: str) -> Any:
    # Without compression, no member can be larger than the file.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} has been compressed")
    return archive.open(name)


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with _open(archive, name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False, max_header_size=1_000_000)
        if member.read(1):
            raise ValueError(f"{name} is longer than its array")
    return array


def _result(header: dict[str, Any], archive: zipfile.ZipFile) -> Result:
    members = {member: _array(archive, member) for member in set(header["arrays"].values())}
    arrays = {name: members[member] for name, member in header["arrays"].items()}
    migration.upgrade(header, arrays)
    q, counts, legal, curve = (arrays[name] for name in ("q", "counts", "legal", "curve"))
    if q.ndim != 2 or not q.shape == legal.shape == counts.shape or curve.shape != (CURVE_BINS, 2):
        raise ValueError("its tables differ in shape")
    memory, history = (
        {name.removeprefix(folder): a for name, a in arrays.items() if name.startswith(folder)}
        for folder in ("memory/", "history/")
    )
    for name in ("q", "counts") if history else ():
        if history[name].shape != (len(history["episodes"]), *q.shape):
            raise ValueError("its history differs in shape from its tables")
    episodes, steps, generator = int(header["episodes"]), int(header["steps"]), header["generator"]
    np.random.PCG64(0).state = generator  # This checks it.
    values = None
    if "v" in arrays:
        values = StateValues(arrays["v"], arrays["standard_error"], tuple(header["notes"]))
    states, actions = (data and labels.from_json(data) for data in header["labels"])
    layout = header["layout"]
    return Result(
        Snapshot(memory, legal, curve, episodes, steps, generator),
        q,
        counts,
        arrays.get("estimates"),
        values,
        state_labels=states,
        action_labels=actions,
        layout=layout and Layout(tuple(layout[0]), tuple(map(tuple, layout[1]))),
        identity=Identity(**header["identity"]),
        history=history or None,
        **{name: header[name] for name in _PLAIN},
    )
