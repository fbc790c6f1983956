"""Dates, camera and credits. Only what stays true of a restored photo is read at all."""

import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import IO, Any, NamedTuple

from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from PIL.TiffTags import ASCII, BYTE, LONG, RATIONAL, SHORT, UNDEFINED

from restore.files.xmp import descriptive_xmp

EXIF_PREFIX, TIFF_HEADER = b"Exif\0\0", b"II*\0\x08\0\0\0"
MAIN_TEXT = {
    *(Tag.DocumentName, Tag.ImageDescription, Tag.PageName, Tag.Make, Tag.Model),
    *(Tag.DateTime, Tag.Artist, Tag.Copyright, Tag.Software),
}
WINDOWS_TEXT = {Tag.XPTitle, Tag.XPComment, Tag.XPAuthor, Tag.XPKeywords, Tag.XPSubject}
CAMERA = {tag for tag in Tag if Tag.ExposureTime <= tag <= Tag.FNumber or 0x8822 <= tag < 0xA500}
CAMERA -= {
    # They may hide the location or a preview.
    *(Tag.MakerNote, Tag.GPSInfo, Tag.ExifInteroperabilityOffset),
    # They tie a published picture to a person.
    *(Tag.CameraOwnerName, Tag.BodySerialNumber, Tag.LensSerialNumber),
    # They describe the old pixels.
    *(Tag.ComponentsConfiguration, Tag.CompressedBitsPerPixel, Tag.CFAPattern, Tag.ImageUniqueID),
    *(Tag.SubjectLocation, 0x9214, Tag.OECF, Tag.SpatialFrequencyResponse),
    *(Tag.FocalPlaneXResolution, Tag.FocalPlaneYResolution, Tag.FocalPlaneResolutionUnit),
}
CAPTION_TAGS = {
    "Title": Tag.DocumentName,
    "Description": Tag.ImageDescription,
    "Author": Tag.Artist,
    "Copyright": Tag.Copyright,
}
CAPTIONS = (*CAPTION_TAGS, "Comment", "Creation Time", "Source", "Disclaimer")
"""PNG's keywords. IPTC records and JPEG comments are filed under them too."""
IPTC_MARKER = 0x1C
IPTC_CAPTIONS = {
    (2, 5): "Title",
    (2, 55): "Creation Time",
    (2, 80): "Author",
    (2, 116): "Copyright",
    (2, 120): "Description",
}


class Entry(NamedTuple):
    """A TIFF type and value. Text stays bytes, since files do not say how it is encoded."""

    kind: int
    value: Any


Directory = dict[int, Entry]


@dataclass(frozen=True)
class Metadata:
    main: Directory = field(default_factory=dict)
    camera: Directory = field(default_factory=dict)
    location: Directory = field(default_factory=dict)
    xmp: bytes | None = None
    captions: dict[str, str] = field(default_factory=dict)

    def without_location(self) -> Metadata:
        return replace(self, location={}, xmp=self.xmp and descriptive_xmp(self.xmp, False))

    @property
    def software(self) -> str:
        entry = self.main.get(Tag.Software)
        return entry.value.decode("latin-1") if entry else ""

    def made_by(self, software: str) -> Metadata:
        return replace(self, main=self.main | {Tag.Software: Entry(ASCII, software.encode())})

    def describing(self, width: int, height: int, dpi: tuple[float, float] | None) -> Metadata:
        """With the geometry of an upright picture, and with captions where EXIF has none."""
        main: Directory = {
            tag: Entry(ASCII, self.captions[name].encode())
            for name, tag in CAPTION_TAGS.items()
            if name in self.captions
        }
        main = {**main, **self.main, Tag.Orientation: Entry(SHORT, 1)}
        if dpi:
            main[Tag.XResolution], main[Tag.YResolution] = (Entry(RATIONAL, d) for d in dpi)
            main[Tag.ResolutionUnit] = Entry(SHORT, 2)
        camera = dict(self.camera)
        if comment := self.captions.get("Comment"):
            text = b"UNICODE\0" + comment.encode("utf-16-le")
            camera.setdefault(Tag.UserComment, Entry(UNDEFINED, text))
        if taken := _exif_date(self.captions.get("Creation Time", "")):
            camera.setdefault(Tag.DateTimeOriginal, Entry(ASCII, taken))
        if camera:
            camera[Tag.ExifImageWidth] = Entry(LONG, width)
            camera[Tag.ExifImageHeight] = Entry(LONG, height)
        return replace(self, main={int(tag): entry for tag, entry in main.items()}, camera=camera)

    @property
    def branches(self) -> dict[int, Directory]:
        """The directories that the main one points to, by the pointer's tag."""
        both = {IFD.Exif.value: self.camera, IFD.GPSInfo.value: self.location}
        return {pointer: entries for pointer, entries in both.items() if entries}

    def exif(self) -> bytes:
        """A TIFF structure without pixels, as PNG, JPEG and WebP embed it."""
        body, main = b"", dict(self.main)
        for pointer, entries in self.branches.items():
            main[pointer] = Entry(LONG, start := len(TIFF_HEADER) + len(body))
            body += encode_directory(entries, start, pointer)
        start = len(TIFF_HEADER) + len(body)
        return TIFF_HEADER[:4] + struct.pack("<I", start) + body + encode_directory(main, start)


def encode_directory(entries: Directory, start: int, group: int | None = None) -> bytes:
    directory = ImageFileDirectory_v2(TIFF_HEADER, group=group)
    for tag, (kind, value) in entries.items():
        directory.tagtype[tag] = kind
        directory[tag] = value
    return directory.tobytes(start)


@dataclass
class MetadataReader:
    """Gathers metadata from each place in which a file has some. A broken part costs only itself."""

    metadata: Metadata = field(default_factory=Metadata)
    orientation: int = 1
    dpi: tuple[float, float] | None = None
    """Across and down the stored picture."""
    adobe_rgb: bool = False
    """Cameras say so in EXIF, and embed no profile."""
    left_out: list[str] = field(default_factory=list)

    @contextmanager
    def attempt(self, part: str) -> Iterator[None]:
        try:
            yield
        except Exception:  # Parsers fail on broken input in every way.
            self.left_out.append(f"its damaged {part}")

    def read_exif(self, exif: bytes | None) -> None:
        if exif := exif and exif.removeprefix(EXIF_PREFIX):
            self.read_directories(io.BytesIO(exif))

    def read_directories(self, file: IO[bytes], start: int | None = None) -> None:
        """From a TIFF structure; `start` is where a page's main directory lies."""
        with self.attempt("EXIF data"):
            main = _load(file, start)
            self._take(main, "main", MAIN_TEXT | WINDOWS_TEXT | {Tag.Rating})
            if main.get(Tag.Orientation) in range(1, 9):
                self.orientation = int(main[Tag.Orientation])
            if unit := {2: 1, 3: 2.54}.get(main.get(Tag.ResolutionUnit, 2)):
                self.read_dpi(
                    [unit * main.get(tag, 0) for tag in (Tag.XResolution, Tag.YResolution)]
                )
            if IFD.Exif in main:
                camera = _load(file, main[IFD.Exif], IFD.Exif)
                self._take(camera, "camera", CAMERA)
                if IFD.Interop in camera:
                    index = _load(file, camera[IFD.Interop], IFD.Interop).get(1)
                    self.adobe_rgb = index == "R03"
            if IFD.GPSInfo in main:
                self._take(_load(file, main[IFD.GPSInfo], IFD.GPSInfo), "location", range(32))

    def _take(self, directory: ImageFileDirectory_v2, name: str, wanted: Any) -> None:
        for tag in (tag for tag in directory if tag in wanted):
            with self.attempt("EXIF data"):
                kind, value = directory.tagtype[tag], directory[tag]
                if kind == ASCII:
                    value = (value if isinstance(value, str) else value[0]).encode("latin-1")
                elif tag == Tag.UserComment and directory.prefix == b"MM":
                    value = _little_endian(value)
                if name == "main":
                    expected = ASCII if tag in MAIN_TEXT else BYTE if tag in WINDOWS_TEXT else SHORT
                    if kind != expected:
                        raise TypeError(kind)
                encode_directory({tag: Entry(kind, value)}, 0, directory.group)
                getattr(self.metadata, name)[tag] = Entry(kind, value)

    def read_dpi(self, dpi: Any) -> None:
        with self.attempt("resolution"):
            across, down = map(float, dpi if isinstance(dpi, tuple | list) else (dpi, dpi))
            if 1 < across < 1e5 and 1 < down < 1e5:
                self.dpi = across, down

    def read_xmp(self, packet: bytes | str | None) -> None:
        if not packet:
            return
        with self.attempt("XMP data"):
            packet = packet.encode() if isinstance(packet, str) else packet
            if b"hdrgm:" in packet:
                self.left_out.append("its gain map")
            if b"MotionPhoto" in packet or b"MicroVideo" in packet:
                self.left_out.append("its video")
            self.metadata = replace(self.metadata, xmp=descriptive_xmp(packet, location=True))

    def read_captions(self, texts: Mapping[Any, Any]) -> None:
        for name in CAPTIONS:
            if text := texts.get(name):
                self.metadata.captions[name] = _decoded(text).replace("\0", "")

    def read_iptc(self, records: bytes) -> None:
        """Pillow's parser takes only the files that it can open."""
        texts, start = defaultdict(list), 0
        while len(header := records[start : start + 5]) == 5 and header[0] == IPTC_MARKER:
            end = start + 5 + int.from_bytes(header[3:])
            texts[IPTC_CAPTIONS.get((header[1], header[2]))].append(records[start + 5 : end])
            start = end
        self.read_captions({name: b"; ".join(parts) for name, parts in texts.items()})

    def fields(self, orientation: int) -> dict[str, Any]:
        """Those of a `Photo` that was stored in this orientation."""
        return {
            "metadata": self.metadata,
            "dpi": self.dpi[::-1] if self.dpi and orientation > 4 else self.dpi,
            "left_out": tuple(dict.fromkeys(self.left_out)),
        }


def _load(file: IO[bytes], start: Any, group: int | None = None) -> ImageFileDirectory_v2:
    file.seek(0)
    header = file.read(16)
    directory = ImageFileDirectory_v2(header if b"+" in header[2:4] else header[:8], group=group)
    file.seek(directory.next if start is None else start[0] if isinstance(start, tuple) else start)
    directory.load(file)
    return directory


def _exif_date(text: str) -> bytes | None:
    """From ISO 8601, as in IPTC; from RFC 1123, as PNG advises; or from EXIF's own form."""
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            moment = parse(re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text))
            return f"{moment:%Y:%m:%d %H:%M:%S}".encode()
    return None


def _little_endian(comment: bytes) -> bytes:
    if not comment.startswith(b"UNICODE\0"):
        return comment
    return comment[:8] + comment[8:].decode("utf-16-be").encode("utf-16-le")


def _decoded(text: str | bytes) -> str:
    """IPTC records and JPEG comments are UTF-8 in new files, and Latin-1 in old ones."""
    if isinstance(text, str):
        return str(text)
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")
