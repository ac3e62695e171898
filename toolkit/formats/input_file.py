"""Opening a user's file: unpacking, decoding and progress."""

import gzip
import io
import mmap
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from toolkit.errors import FormatError, OptionError
from toolkit.formats import limits
from toolkit.progress import progress_bar

CHUNK_BYTES = 2**18
HEAD_BYTES = 2**16
_GZIP_MAGIC = b"\x1f\x8b"
_TAR_MAGIC, _TAR_MAGIC_AT = b"ustar", 257
_GZIP_FAULTS = (EOFError, zlib.error, gzip.BadGzipFile)
_ZIP_HEADER_FAULTS = (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError)


@contextmanager
def _reading(place: str) -> Iterator[None]:
    """Name the file in an error. Only calls on the file itself belong in here: other faults are not the file's."""
    try:
        yield
    except _GZIP_FAULTS as error:
        raise _damaged_archive(place, error) from None
    except OSError as error:
        raise FormatError(f"{place}: cannot be read: {error.strerror or error}.") from error


def _damaged_archive(place: str, cause: Exception) -> FormatError:
    return FormatError(f"{place}: the archive is truncated or damaged: {cause}.")


class _Watched(io.RawIOBase):
    """Passes a stream's bytes on, moving the progress bar and stopping a file that unpacks out of all proportion."""

    def __init__(self, place: str, stream: Any, on_disk: IO[bytes], bar: Any) -> None:
        self.place = place
        self.stream = stream
        self.on_disk = on_disk
        self.bar = bar

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        with _reading(self.place):
            return int(self.stream.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with _reading(self.place):
            count = self.stream.readinto(memoryview(buffer)[: 64 * CHUNK_BYTES])
        packed = self.on_disk.tell()
        self.bar.update(max(packed - self.bar.n, 0))
        limits.check_packing(self.place, packed, self.stream.tell())
        return int(count)


class _UpToDamage(gzip.GzipFile):
    """Ends where the packed data is cut off or damaged."""

    def readinto(self, buffer: Any) -> int:
        try:
            piece = self.read1(len(buffer))
        except _GZIP_FAULTS:
            return 0
        buffer[: len(piece)] = piece
        return len(piece)


def _files_of(place: str, archive: tarfile.TarFile) -> Iterator[IO[bytes]]:
    """Yield the archive's file, and refuse a second one. Its header is reached only after the first has been read."""
    members = (member for member in archive if member.isfile() and not Path(member.name).name.startswith("."))
    first = next(members, None)
    content = archive.extractfile(first) if first and not first.issparse() else None
    if content:
        yield content
    if not content or next(members, None):
        raise FormatError(f"{place}: is an archive that does not hold exactly one file. Unpack it and load the folder.")


class InputFile:
    """The content of a file, whether or not it is gzipped. Each way to read it starts at the beginning."""

    def __init__(self, path: Path, encoding: str | None, stream: IO[bytes], plain: IO[bytes] | None) -> None:
        self.path = path
        self.place = str(path)
        self.encoding = encoding
        self._stream = stream
        self._plain = plain
        self.head = stream.read(HEAD_BYTES)
        with _reading(self.place):
            status = path.stat()
        self.stamp = (status.st_size, status.st_mtime_ns)
        """Changes when the file does."""
        self.size = status.st_size
        """On disk; of a member of a ZIP archive, unpacked."""

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        """Open the content as text, with its line ends unchanged."""
        self._stream.seek(0)
        try:
            text = io.TextIOWrapper(self._stream, self.encoding or "utf-8", newline="")
        except (LookupError, TypeError):
            raise OptionError(f"{self.place}: {self.encoding!r} is not the name of a text encoding.") from None
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError as error:
            raise FormatError(
                f"{self.place}: is not {self.encoding or 'UTF-8'} text ({getattr(error, 'reason', error)}). "
                "If it is text in another encoding, name it, as in encoding='gbk' or encoding='utf-16'."
            ) from None
        finally:
            text.detach()

    def text_head(self) -> str:
        with self.text() as text:
            return text.read(HEAD_BYTES)

    def chunks(self) -> Iterator[bytes]:
        """Yield the text as UTF-8."""
        with self.text() as text:
            while chunk := text.read(CHUNK_BYTES):
                yield chunk.encode()

    def check_size(self, what: str, limit: int) -> None:
        limits.check_size(self.place, what, self.size, limit)

    def whole_text(self, what: str, limit: int) -> str:
        self.check_size(what, limit)
        pieces = []
        size = 0
        with self.text() as text:
            while piece := text.read(CHUNK_BYTES):
                pieces.append(piece)
                size += len(piece)
                limits.check_size(self.place, what, size, limit)
        return "".join(pieces)

    @contextmanager
    def mapped(self) -> Iterator[mmap.mmap]:
        """Map the bytes, so that only the parts that are looked at are ever read."""
        with self.on_disk() as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data

    @contextmanager
    def on_disk(self) -> Iterator[IO[bytes]]:
        """Give the content as a real file, which is a temporary one if it had to be unpacked."""
        with ExitStack() as stack:
            yield self._plain or stack.enter_context(self._unpacked())

    @contextmanager
    def member(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, limit: int) -> Iterator["InputFile"]:
        """Open one file of this ZIP archive. Its sizes are checked first, and zipfile never unpacks beyond them."""
        place = f"{self.place}: {member.filename.rpartition('/')[2]}"
        limits.check_size(place, "the file", member.file_size, limit)
        limits.check_packing(place, min(member.compress_size, self.size), member.file_size)
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"{place}: is encrypted, or packed with a method that GE does not use.")
        try:
            stream = archive.open(member)
        except _ZIP_HEADER_FAULTS as error:
            raise _damaged_archive(place, error) from None
        try:
            with stream:
                content = InputFile(self.path, self.encoding, stream, None)
                content.place = place
                content.size = member.file_size
                if not content.head:
                    raise FormatError(f"{place}: the file is empty.")
                yield content
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise _damaged_archive(place, error) from None

    def _unpacked(self) -> IO[bytes]:
        try:
            with ExitStack() as on_failure:
                file = on_failure.enter_context(tempfile.TemporaryFile())
                self._stream.seek(0)
                shutil.copyfileobj(self._stream, file, CHUNK_BYTES)
                file.flush()
                on_failure.pop_all()
        except OSError as error:
            remedy = "Set TMPDIR to a folder with more room"
            raise OSError(error.errno, f"{error.strerror}, while unpacking to a temporary file. {remedy}") from error
        return file


@contextmanager
def open_zip(file: InputFile) -> Iterator[zipfile.ZipFile]:
    with file.on_disk() as content:
        try:
            archive = zipfile.ZipFile(content)
        except _ZIP_HEADER_FAULTS:
            raise FormatError(
                f"{file.place}: starts like a ZIP archive, such as an .om2 package, but the list of files at its end "
                "cannot be read. It is truncated or damaged."
            ) from None
        with archive:
            if len(archive.infolist()) > limits.MAX_ZIP_MEMBERS:
                raise FormatError(f"{file.place}: holds more than {limits.MAX_ZIP_MEMBERS:,} files, the limit.")
            yield archive


@contextmanager
def open_input(path: Path, encoding: str | None = None, up_to_damage: bool = False) -> Iterator[InputFile]:
    """Open a file, a gzipped file, or a tar archive of one file. A fault of the file becomes a FormatError.

    With `up_to_damage`, a damaged gzip file reads as if it ended there.
    """
    place = str(path)
    try:
        with ExitStack() as stack:
            with _reading(place):
                if path.exists() and not path.is_file():
                    raise FormatError(f"{place}: is not a regular file.")
                on_disk = stack.enter_context(path.open("rb"))
                size = path.stat().st_size
                is_gzipped = on_disk.peek().startswith(_GZIP_MAGIC)
            limits.check_size(place, "the file", size, limits.MAX_FILE_BYTES)
            bar = stack.enter_context(progress_bar(path.name, size, unit="B", unit_scale=True))
            unpacker = _UpToDamage if up_to_damage else gzip.GzipFile
            content: Any = unpacker(fileobj=on_disk) if is_gzipped else on_disk
            stream: Any = io.BufferedReader(_Watched(place, content, on_disk, bar), CHUNK_BYTES)
            files: Iterator[IO[bytes]] = iter(())
            if stream.peek()[_TAR_MAGIC_AT:].startswith((_TAR_MAGIC + b"\0", _TAR_MAGIC + b"  \0")):
                files = _files_of(place, stack.enter_context(tarfile.open(fileobj=stream, mode="r:")))
                stream = content = next(files)
            file = InputFile(path, encoding, stream, on_disk if content is on_disk else None)
            if not file.head:
                raise FormatError(f"{place}: the file is empty.")
            yield file
            next(files, None)
    except tarfile.TarError as error:
        raise _damaged_archive(place, error) from None
