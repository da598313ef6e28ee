"""Guest code: the same .com kernels on every emulator, less each one's time to start and exit."""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from bench.harness import Row, check
from bench.rivals import HERE, assemble, emulators

_TARGETS = {"DOSBox": 3.0, "emu2": 2.0, "QEMU": 0.8}
_REPEATS = 3


def measure() -> Iterator[Row]:
    runners = emulators()
    ratios: dict[str, list[float]] = {name: [] for name in runners if name != "Mousetrap"}
    with TemporaryDirectory() as folder:

        def seconds(source: Path) -> dict[str, float]:
            program = assemble(source, Path(folder) / f"{source.stem}.com")
            runs = {name: min(run(program) for _ in range(_REPEATS)) for name, run in runners.items()}
            outputs = {name: finished.stdout for name, finished in runs.items()}
            check(len(set(outputs.values())) == 1 and len(outputs["DOSBox"]) == 4, f"{source.stem}: {outputs}")
            return {name: finished.seconds for name, finished in runs.items()}

        overhead = seconds(HERE / "kernels/empty.asm")
        for source in sorted(set((HERE / "kernels").glob("*.asm")) - {HERE / "kernels/empty.asm"}):
            times = {name: total - overhead[name] for name, total in seconds(source).items()}
            for name in ratios:
                ratios[name].append(times[name] / times["Mousetrap"])
            versus = ", ".join(f"{found[-1]:.2f}x {name}" for name, found in ratios.items())
            yield Row(f"Kernel: {source.stem}", f"{times['Mousetrap']:.2f} s", versus)
    for name, found in ratios.items():
        mean = geometric_mean(found)
        yield Row("Guest code, geometric mean", f"{mean:.2f}x", name, f"{_TARGETS[name]:g}x", mean >= _TARGETS[name])
