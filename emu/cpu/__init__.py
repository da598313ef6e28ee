"""The x86 CPU and its memory. This package alone imports Unicorn."""

from emu.cpu.engine import MEMORY_SIZE, NEVER, PAGE_SIZE, CountNeeded, Cpu, little_endian
from emu.cpu.registers import Flag, Registers

__all__ = ["MEMORY_SIZE", "NEVER", "PAGE_SIZE", "CountNeeded", "Cpu", "Flag", "Registers", "little_endian"]
