"""Writing as DeepSpeed's fast writer does: O_DIRECT, through libaio, several requests at once."""

import ctypes
import os
from pathlib import Path

BLOCK = 8 * 2**20
DEPTH = 8
PWRITE = 1


class Request(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("key", ctypes.c_uint64),
        ("opcode", ctypes.c_uint16),
        ("priority", ctypes.c_int16),
        ("descriptor", ctypes.c_uint32),
        ("address", ctypes.c_uint64),
        ("size", ctypes.c_uint64),
        ("offset", ctypes.c_int64),
        ("unused", ctypes.c_uint64 * 2),
    )


class Event(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("request", ctypes.c_uint64),
        ("result", ctypes.c_int64),
        ("unused", ctypes.c_int64),
    )


def checked(result: int) -> int:
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


def write_blocks(descriptor: int, address: int, blocks: int) -> None:
    libaio = ctypes.CDLL("libaio.so.1")
    context = ctypes.c_void_p()
    checked(libaio.io_setup(DEPTH, ctypes.byref(context)))
    event, one = Event(), ctypes.c_long(1)
    for number in range(blocks + DEPTH):
        if number >= DEPTH:
            checked(libaio.io_getevents(context, one, one, ctypes.byref(event), None))
            if checked(event.result) != BLOCK:
                raise OSError(f"only {event.result} of {BLOCK} bytes were written")
        if number < blocks:
            request = Request(opcode=PWRITE, descriptor=descriptor, size=BLOCK)
            request.address, request.offset = address + number * BLOCK, number * BLOCK
            checked(libaio.io_submit(context, one, ctypes.byref(ctypes.pointer(request))))
    libaio.io_destroy(context)


def write_file(contents: memoryview, path: Path) -> None:
    """`contents` starts on a page. What is left after the last whole block is appended plainly."""
    blocks = len(contents) // BLOCK
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    try:
        write_blocks(descriptor, ctypes.addressof(ctypes.c_char.from_buffer(contents)), blocks)
    finally:
        os.close(descriptor)
    with path.open("ab") as file:
        file.write(contents[blocks * BLOCK :])
