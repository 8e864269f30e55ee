"""The container of saved models and results: a zip file with a JSON manifest and `.npy` arrays."""

import io
import json
import pkgutil
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from discerna.core import limits
from discerna.core.errors import DiscernaError
from discerna.core.files import write_atomically
from discerna.core.storable import STORED_TYPES, StoredType
from discerna.persistence.codec import Decoder, Encoder

type Manifest = dict[str, Any]

_PUBLIC_MODULE_PATTERN = re.compile(r"discerna(\.[a-z]\w*)+")
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class ArchiveFormat:
    """A kind of archive, and its current version.

    Parameters
    ----------
    name : str
        The noun for the content. The manifest is the member ``<name>.json``, and has the root
        node under the key `name`.
    version : int
        The format number that is written.
    packages : tuple of str
        The packages to search for a type id that the manifest's `modules` do not locate.
    migrations : mapping of int to callable, default={}
        For each earlier format number, the pure function that converts a manifest to the next one.
    embedded : ArchiveFormat, default=None
        Another format whose types occur in this one. The manifest records its version too, and its
        migrations convert those types, so a change to one of them needs no new `version` here.
    """

    name: str
    version: int
    packages: tuple[str, ...]
    migrations: Mapping[int, Callable[[Manifest], Manifest]] = frozendict()
    embedded: ArchiveFormat | None = None

    @property
    def manifest_name(self) -> str:
        """The name of the archive member that contains the manifest."""
        return f"{self.name}.json"


def write_archive(path: str | Path, value: object, archive_format: ArchiveFormat) -> None:
    """Write `value` to `path` atomically. Equal values give equal bytes.

    Raises DiscernaError if `value` contains a type or an attribute that `storable` does not declare.
    """
    encoder = Encoder()
    try:
        root = encoder.encode(value)
    except ValueError as error:
        raise DiscernaError(t"Cannot save the {archive_format.name} to {path}: {error}.") from error
    manifest = {
        "format": archive_format.version,
        "written_by": version("discerna"),
        "modules": encoder.modules,
        archive_format.name: root,
    }
    if (embedded := archive_format.embedded) is not None:
        manifest[f"{embedded.name}_format"] = embedded.version
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        archive.writestr(_make_member(archive_format.manifest_name, compress=True), json.dumps(manifest))
        for name, array in encoder.arrays.items():
            # Fixed-width text is mostly padding, whereas floats hardly compress.
            member = _make_member(name, compress=array.dtype.kind == "U")
            with archive.open(member, "w", force_zip64=True) as stream:
                np.save(stream, array, allow_pickle=False)


def read_archive(path: str | Path, archive_format: ArchiveFormat) -> Any:
    """Return the value stored at `path`. No code in the file is run.

    Raises DiscernaError if the file is corrupt, has an unsupported format number, or contains an
    unknown type or a missing or unknown field.
    """
    with translate_corruption_errors(path, archive_format), zipfile.ZipFile(path) as archive:
        limits.check_archive_size(archive, Path(path).name)
        if archive_format.manifest_name not in archive.namelist():
            raise DiscernaError(
                f"{path} is not a discerna {archive_format.name}: it has no {archive_format.manifest_name}."
            )
        manifest = json.loads(archive.read(archive_format.manifest_name))
        manifest = _migrate_manifest(manifest, archive_format, path)
        decoder = Decoder(
            read_array=cache(partial(_read_array, archive)),
            find_type=partial(_find_type, modules=manifest["modules"], packages=archive_format.packages),
        )
        return decoder.decode(manifest[archive_format.name])


@contextmanager
def translate_corruption_errors(path: str | Path, archive_format: ArchiveFormat) -> Iterator[None]:
    """Convert the exceptions that a corrupt archive causes to a DiscernaError that names `path`."""
    try:
        yield
    except DiscernaError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise DiscernaError(f"Cannot read {path}: {error.strerror}.") from error
    except _CORRUPTION_ERRORS as error:
        raise DiscernaError(
            f"{path} is damaged, or is not a discerna {archive_format.name} ({error}). "
            "Restore a copy, or run its recipe again."
        ) from error


def import_packages(packages: tuple[str, ...]) -> Iterator[str]:
    """Import the modules of `packages` one at a time, and yield the name of each.

    Modules of compiled kernels are skipped: they declare no types, and numba is slow to import.
    """
    for package in packages:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            if not module.name.endswith("compiled"):
                import_module(module.name)
                yield module.name


def _make_member(name: str, *, compress: bool) -> zipfile.ZipInfo:
    """Return a member header with a constant timestamp, so that archives are reproducible."""
    member = zipfile.ZipInfo(name)
    if compress:
        member.compress_type = zipfile.ZIP_DEFLATED
        member.compress_level = zlib.Z_BEST_SPEED
    return member


def _migrate_manifest(manifest: Manifest, archive_format: ArchiveFormat, path: str | Path) -> Manifest:
    if manifest["format"] > archive_format.version:
        raise DiscernaError(
            f"{path} was saved by a newer discerna ({manifest['written_by']}). Upgrade to open it."
        )
    for number in range(manifest["format"], archive_format.version):
        if number not in archive_format.migrations:
            raise DiscernaError(
                f"{path} has {archive_format.name} format {number}, which this version of discerna "
                "does not read. Run its recipe again."
            )
        manifest = archive_format.migrations[number](manifest)
    if (embedded := archive_format.embedded) is None:
        return manifest
    # A migration visits every node and changes only the types that it knows, so any node can be its root.
    view = manifest | {
        "format": manifest[f"{embedded.name}_format"],
        embedded.name: manifest[archive_format.name],
    }
    return manifest | {archive_format.name: _migrate_manifest(view, embedded, path)[embedded.name]}


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    # Reading the whole member checks its CRC. Unlike `np.load`, `np.frombuffer` allocates nothing
    # for a header that declares more elements than the member contains.
    content = archive.read(name)
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    flat = np.frombuffer(content, dtype, offset=stream.tell()) if dtype.itemsize else np.zeros(0, dtype)
    return flat.reshape(shape, order="F" if is_fortran_order else "C").copy(order="K")


def _find_type(type_id: str, modules: Mapping[str, str], packages: tuple[str, ...]) -> StoredType:
    """Return the declaration of `type_id`, importing as few modules as possible.

    `modules` records where each type was declared when the file was written. It is only a hint:
    if the class has moved since, `packages` are searched.
    """
    module_name = modules.get(type_id, "")
    if type_id not in STORED_TYPES and _PUBLIC_MODULE_PATTERN.fullmatch(module_name):
        with suppress(ImportError):
            import_module(module_name)
    if type_id in STORED_TYPES:
        return STORED_TYPES[type_id]
    for _ in import_packages(packages):  # each import may register further types
        if type_id in STORED_TYPES:
            return STORED_TYPES[type_id]
    raise ValueError(f"it contains the type {type_id!r}, which this version does not know")
