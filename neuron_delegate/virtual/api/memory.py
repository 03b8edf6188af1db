"""Hardware buffers, and the memory objects that runtimes make of them and of descriptors."""

import errno
import mmap
import struct

from neuron_delegate.virtual.api.dispatch import NEURON, Address, Caller, Object, function, shared
from neuron_delegate.virtual.link import Region
from neuron_delegate.virtual.refusal import require

READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
_BLOB = 0x21
_PIXEL_BYTES = {1: 4, 2: 4, 3: 3, 4: 2, 0x16: 8, 0x2B: 4, _BLOB: 1}
_CPU_READ, _CPU_WRITE, _CPU_READ_OFTEN = 0xF, 0xF0, 0x3
_DESCRIPTOR = struct.Struct("<4IQ2IQ")


class Buffer(Object):
    def __init__(self, descriptor: bytes) -> None:
        super().__init__()
        width, height, layers, self.format, self.usage, _, *reserved = _DESCRIPTOR.unpack(
            descriptor
        )
        self.descriptor = _DESCRIPTOR.pack(
            width, height, layers, self.format, self.usage, width, 0, 0
        )
        self.size = width * height * _PIXEL_BYTES.get(self.format, 0)
        flat = self.format != _BLOB or height == 1
        self.valid = bool(self.size and layers == 1 and flat and not any(reserved))
        self.address = self.locks = 0
        self.references = 1


class Memory(Object):
    def __init__(self, address: int, size: int, protection: int, io: str) -> None:
        super().__init__()
        self.address, self.size, self.protection, self.io = address, size, protection, io

    def region(self, offset: int, length: int, alignment: int, protection: int) -> Region:
        require(
            length > 0 and 0 <= offset <= self.size - length, "the region is outside the memory"
        )
        require(offset % alignment == 0, f"offset {offset} is not a multiple of {alignment}")
        require(self.protection & protection, "the memory's protection forbids that use")
        return self.address + offset, length


@function("AHardwareBuffer_isSupported", failure=0)
def _is_supported(caller: Caller, descriptor: bytes) -> int:
    return Buffer(descriptor).valid


@function("AHardwareBuffer_allocate", failure=-errno.EINVAL)
def _allocate(caller: Caller, descriptor: bytes, out: Address) -> None:
    buffer = Buffer(descriptor)
    require(buffer.valid, "the descriptor is not valid")
    buffer.address = caller.link.map(buffer.size, READ_WRITE)
    require(buffer.address, "there is not enough memory")
    caller.hand_out(out, buffer)


@function("AHardwareBuffer_acquire")
def _acquire(caller: Caller, buffer: Buffer) -> None:
    buffer.references += 1


@function("AHardwareBuffer_release")
def _release(caller: Caller, buffer: Buffer) -> None:
    buffer.references -= 1
    if not buffer.references:
        caller.link.unmap(buffer.address, buffer.size)
        caller.free(buffer.handle, Buffer)


@function("AHardwareBuffer_describe")
def _describe(caller: Caller, buffer: Buffer, out: Address) -> None:
    caller.link.write(out, buffer.descriptor)


@function("AHardwareBuffer_lock", failure=-errno.EINVAL)
def _lock(caller: Caller, buffer: Buffer, usage: int, out: Address) -> None:
    require(not usage & ~(_CPU_READ | _CPU_WRITE), "only CPU usage can be locked")
    for kind in (_CPU_READ, _CPU_WRITE):
        require(buffer.usage & kind or not usage & kind, "it was not allocated for that usage")
    buffer.locks += 1
    caller.link.put(out, "Q", buffer.address)


@function("AHardwareBuffer_unlock", failure=-errno.EINVAL)
def _unlock(caller: Caller, buffer: Buffer, fence: int) -> None:
    require(buffer.locks, "it is not locked")
    buffer.locks -= 1
    if fence:
        caller.link.put(fence, "i", -1)


@function("ASharedMemory_create", failure=-1)
def _shared_memory(caller: Caller, name: str | None, size: int) -> None:
    require(size > 0, "the size is 0")


@shared("Memory_createFromAHardwareBuffer")
def _from_buffer(caller: Caller, buffer: Buffer, out: Address) -> None:
    require(buffer.format == _BLOB, "the buffer's format is not BLOB")
    io = "cacheable" if buffer.usage & _CPU_READ == _CPU_READ_OFTEN else "uncached"
    caller.hand_out(out, Memory(buffer.address, buffer.size, READ_WRITE, io), buffer)


@shared("Memory_createFromFd")
def _from_fd(
    caller: Caller, size: int, protection: int, fd: int, offset: int, file_size: int, out: Address
) -> None:
    require(caller.api != NEURON, "the descriptor is not ION or dma-buf", "UNMAPPABLE")
    require(size > 0 and offset + size <= file_size, "the region is outside the file")
    address = caller.link.map(size, protection, fd, offset)
    require(address, "the descriptor cannot be mapped", "UNMAPPABLE")
    caller.hand_out(out, Memory(address, size, protection, "shared"))


@shared("Memory_free")
def _free(caller: Caller, memory: int) -> None:
    if memory and (found := caller.find(memory, Memory)).io == "shared":
        caller.link.unmap(found.address, found.size)
    caller.free(memory, Memory)
