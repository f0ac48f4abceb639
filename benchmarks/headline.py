"""Times whole commands against the openSMILE baseline, a previous release, and a second core."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import harness
from workloads import Workloads

REPEAT_COUNT = 3
CRYCTL = (sys.executable, "-m", "cryctl")


def time_command(*command: object, cwd: Path, count: int = REPEAT_COUNT) -> harness.ProcessResult:
    results = (harness.run_process(*command, cwd=cwd) for _ in range(count))
    return min(results, key=lambda result: result.wall_s)


def format_row(work: str, actual_s: float, reference: str, reference_s: float) -> list[str]:
    times = f"{actual_s:.2f}", reference, f"{reference_s:.2f}"
    return [work, *times, f"{reference_s / actual_s:.2f} ×"]


def compare_with_baseline(workloads: Workloads, scratch: Path) -> Iterator[list[str]]:
    emodb = workloads["corpus"]
    baseline = harness.run_baseline(emodb)
    for command, plugin, key, count in [
        ("extract", "compare", "extract_cpu_s", REPEAT_COUNT),
        ("eval", "svm", "cpu_s", REPEAT_COUNT),
        ("eval", "stbf", "cpu_s", REPEAT_COUNT),
        ("eval", "combined", "cpu_s", 1),
    ]:
        arguments = command, emodb, "--plugin", plugin, "--jobs=1"
        cpu_s = time_command(*CRYCTL, *arguments, cwd=scratch, count=count).cpu_s
        reference = "openSMILE's extraction" if command == "extract" else "the baseline"
        yield format_row(f"`{command} --plugin {plugin}`", cpu_s, reference, baseline[key])

    imports = "import opensmile, sklearn.svm"
    import_s = time_command(sys.executable, "-c", imports, cwd=scratch).cpu_s
    harness.run_cryctl("train", emodb, "-o", "svm.cry", cwd=scratch)
    clip = workloads["clip"].with_name("0.wav")
    for work, arguments in {
        "`--help`": ["--help"],
        "`predict`, one clip": ["predict", clip, "--model", "svm.cry", "--jobs=1"],
    }.items():
        cpu_s = time_command(*CRYCTL, *arguments, cwd=scratch).cpu_s
        yield format_row(work, cpu_s, f"`{imports}`", import_s)


def compare_with_release(workloads: Workloads, scratch: Path, release: Path) -> Iterator[list[str]]:
    """Each program trains its own model, then both predict with the release's."""
    name = harness.run_process(release, "--version").stdout.strip()
    emodb, models = workloads["corpus"], {}
    for key, program in {"its own": CRYCTL, "the release's": (release,)}.items():
        models[key] = scratch / f"stbf-{len(models)}.cry"
        harness.run_process(*program, "train", emodb, "--plugin", "stbf", "-o", models[key])
    predict = "predict", emodb, "--jobs=1", "--model"
    release_s = time_command(release, *predict, models["the release's"], cwd=scratch).cpu_s
    for key, model in models.items():
        cpu_s = time_command(*CRYCTL, *predict, model, cwd=scratch).cpu_s
        yield format_row(f"`predict`, {key} `stbf` model", cpu_s, name, release_s)


def compare_cores(workloads: Workloads, scratch: Path) -> Iterator[list[str]]:
    emodb = workloads["corpus"]
    for work, arguments, count in [
        ("`extract --plugin compare`", ["extract", emodb, "--plugin=compare"], REPEAT_COUNT),
        ("the same, ten times EmoDB", ["extract", workloads["tenfold"], "--plugin=compare"], 2),
        ("`eval --plugin svm`", ["eval", emodb, "--plugin=svm"], REPEAT_COUNT),
        ("`eval --plugin stbf`", ["eval", emodb, "--plugin=stbf"], REPEAT_COUNT),
        ("`eval --plugin combined`", ["eval", emodb, "--plugin=combined"], 1),
    ]:
        one_s, two_s = (
            time_command(*CRYCTL, *arguments, f"--jobs={jobs}", cwd=scratch, count=count).wall_s
            for jobs in (1, 2)
        )
        yield format_row(f"{work}, wall time on two cores", two_s, "one core", one_s)


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--release", type=Path, help="the cryctl program of a previous release")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        workloads = Workloads(arguments.corpora, scratch)

        def iter_rows() -> Iterator[list[str]]:
            yield from compare_with_baseline(workloads, scratch)
            if arguments.release:
                yield from compare_with_release(workloads, scratch, arguments.release.absolute())
            yield from compare_cores(workloads, scratch)

        harness.print_table(["Work", "Seconds", "Reference", "Its seconds", "Speed"], iter_rows())


if __name__ == "__main__":
    main()
