"""Decodes the PNG files that accsh writes, and checks their checksums."""

import struct
import zlib
from pathlib import Path

Pixel = tuple[int, ...]


def predict(method: int, left: int, above: int, corner: int) -> int:
    if method == 4:
        return min((left, above, corner), key=lambda value: abs(left + above - corner - value))
    return (0, left, above, (left + above) // 2)[method]


def read_png(path: Path) -> list[list[Pixel]]:
    """The rows of an RGB or RGBA picture."""
    data = path.read_bytes()
    assert data.startswith(b"\x89PNG\r\n\x1a\n")
    chunks: dict[bytes, bytes] = {}
    at = 8
    while at < len(data):
        end = at + 8 + int.from_bytes(data[at:at + 4], "big")
        assert zlib.crc32(data[at + 4:end]) == int.from_bytes(data[end:end + 4], "big")
        chunks[data[at + 4:at + 8]] = chunks.get(data[at + 4:at + 8], b"") + data[at + 8:end]
        at = end + 4
    width, height, depth, colours = struct.unpack(">IIBB", chunks[b"IHDR"][:10])
    assert depth == 8 and b"IEND" in chunks
    step = {2: 3, 6: 4}[colours]
    packed, stride = zlib.decompress(chunks[b"IDAT"]), step * width + 1
    rows, above = [], bytearray(step + step * width)
    for y in range(height):
        method, line = packed[y * stride], bytearray(step) + packed[y * stride + 1:(y + 1) * stride]
        for i in range(step, len(line)):
            line[i] = (line[i] + predict(method, line[i - step], above[i], above[i - step])) % 256
        rows.append([tuple(line[i:i + step]) for i in range(step, len(line), step)])
        above = line
    return rows
