"""Nothing is silent: `auto` explains and uses what works, and `cuda` explains and fails."""

import ctypes
import shutil

import pytest
from machines import TEXT, card, machine

ON_CPU = "model.gguf on CPU ("
ON_CARD = "model.gguf on NVIDIA GeForce RTX 5060 Ti "


def expect_text(result, *phrases):
    assert (result.returncode, result.stdout) == (0, TEXT), result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


def expect_failure(result, *phrases):
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    for phrase in ("harken: error: ", *phrases):
        assert phrase in result.stderr


def has_real_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


UNUSABLE = {
    "no driver": (None, ["no NVIDIA driver is installed"]),
    "old driver": (machine(card(), version=11080), ["too old (it runs CUDA 11.8)", "release 525"]),
    "no card": (machine(), ["error 100", "CUDA_VISIBLE_DEVICES"]),
    "old architecture": (machine(card(capability=52)), ["compute capability 5.2", "GTX 10"]),
    "unknown architecture": (machine(card(capability=40)), ["no code for compute capability 4.0"]),
    "card in use": (machine(card(fault="busy")), ["another program has the card"]),
    "no memory at all": (machine(card(memory_mb=1)), ["could not allocate", "close other programs"]),
    "no memory for the model": (machine(card(memory_mb=12)), ["could not allocate", "close other programs"]),
    "failed launch": (machine(card(fault="launch")), ["was refused", "error 719"]),
    "failed launch after the self-test": (machine(card(fault="launch", sound_launches=70)), ["error 719"]),
    "wrong result": (machine(card(fault="arithmetic")), ["self-test gave a wrong result"]),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_gpu_is_explained(harken, case):
    description, reasons = UNUSABLE[case]
    if description is None and not harken.wine and has_real_driver():
        pytest.skip("this machine has a real driver")
    expect_text(harken.transcribe(description), "CPU (", "the GPU was not used: ", *reasons)
    expect_failure(harken.transcribe(description, "--backend", "cuda"), *reasons)


def test_a_card_that_is_present_but_unused_is_a_warning_that_quiet_keeps(harken):
    expect_text(harken.transcribe(machine(card(fault="launch")), "-q"), "warning: " + ON_CPU)
    assert harken.transcribe(machine(), "-q").stderr == ""


def test_a_model_that_auto_loads_later_leaves_a_full_card_too(harken):
    store = harken.folder / "store/models/sensevoice"
    store.mkdir(parents=True)
    shutil.copy(harken.folder / "model.gguf", store / "sensevoice-small-q8.gguf")
    result = harken.run(machine(card(memory_mb=12)), "--language", "en", "--vad", "none", "clip.flac")
    expect_text(result, "sensevoice on CPU (", "could not allocate")


@pytest.mark.parametrize(
    ("version", "has_cuda13", "expected"),
    [
        (12080, False, ["with cuda12 (sm_120)\n"]),
        (13030, False, ["with cuda12 (sm_120)\n"]),
        (12080, True, ["with cuda12 (sm_120); before that", "needs a driver for CUDA 13.0", "runs CUDA 12.8"]),
        (13030, True, ["with cuda13 (sm_120)\n"]),
    ],
)
def test_an_rtx_5060_ti_transcribes_within_its_shared_memory(harken, version, has_cuda13, expected):
    if has_cuda13:
        harken.add_cuda13()
    result = harken.transcribe(machine(card(), version=version, trace="trace.txt"), "--backend", "cuda")
    expect_text(result, ON_CARD + "(cuda:0)", *expected)
    launches = [line.split() for line in (harken.folder / "trace.txt").read_text().splitlines()]
    assert 48 * 1024 < max(int(words[words.index("shared") + 1]) for words in launches) <= 99 * 1024


@pytest.mark.parametrize(("version", "expected"), [(12080, "cuda12 (sm_120); before that"), (13030, "cuda13")])
def test_a_driver_of_unknown_version_is_offered_each_set_in_turn(harken, version, expected):
    harken.add_cuda13()
    result = harken.transcribe(machine(card(), version=version, tells_version=False), "--backend", "cuda")
    expect_text(result, ON_CARD, "with " + expected)


def test_a_gtx_10_under_a_cuda_13_driver_gets_cuda12(linux):
    linux.add_cuda13()
    shutil.copy(linux.emulators / "pascal/placeholder.kernels", linux.folder / "harken-cuda12.kernels")
    gtx_1060 = {"name": "GTX 1060", "capability": 61, "multiprocessors": 10, "shared_kb": 48}
    result = linux.transcribe(machine(gtx_1060, version=13000), "--backend", "cuda", path="pascal")
    expect_text(result, "GTX 1060 (cuda:0) with cuda12 (sm_61)", "this card needs cuda12")


@pytest.mark.parametrize("fault", ["launch", "arithmetic"])
def test_a_set_that_fails_gives_way_to_the_next(harken, fault):
    harken.add_cuda13()
    result = harken.transcribe(machine(card(fault=fault, faulty_toolkit=13)), "--backend", "cuda")
    expect_text(result, "with cuda12 (sm_120); before that", 'harken-cuda13.kernels" was refused')


def stale(contents):
    start = contents.index(b'"build":"') + 9
    return contents[:start] + b"0" * 16 + contents[start + 16 :]


def flipped(contents):
    header, _, body = contents.partition(b"\n")
    return header + b"\n" + bytes(byte ^ (at % 100_000 == 5000) for at, byte in enumerate(body))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [(stale, "another version of Harken"), (flipped, "damaged"), (lambda contents: contents[:-1], "damaged")],
    ids=["stale", "changed", "cut"],
)
def test_a_spoiled_set_is_never_run(harken, spoil, reason):
    path = harken.add_cuda13()
    path.write_bytes(spoil(path.read_bytes()))
    expect_text(harken.transcribe(machine(card())), "with cuda12 (sm_120)", reason)
    expect_text(harken.transcribe(machine(card()), "--kernels", "cuda13"), ON_CPU, reason)
    expect_failure(harken.transcribe(machine(card()), "--kernels", "cuda13", "--backend", "cuda"), reason)


def test_a_set_can_be_forced(harken):
    expect_failure(
        harken.transcribe(machine(card()), "--kernels", "cuda13", "--backend", "cuda"), "put harken-cuda13.kernels in"
    )
    path = harken.add_cuda13()
    expect_text(harken.transcribe(machine(card()), "--kernels", "cuda12"), "with cuda12 (sm_120)\n")
    path.rename(harken.folder / "mine.kernels")
    expect_text(harken.transcribe(machine(card()), "--kernels", "mine.kernels"), "with cuda13 (sm_120)\n")
    expect_failure(harken.transcribe(machine(card()), "--kernels", "cuda11"), "there is no kernel set")


@pytest.mark.parametrize(
    ("first", "reason"),
    [
        (card(name="Old", capability=52), "compute capability 5.2"),
        (card(name="Old", fault="arithmetic"), "wrong result"),
        (card(name="Old", memory_mb=12), "could not allocate"),
    ],
    ids=["old", "wrong", "full"],
)
def test_of_two_cards_the_usable_one_runs(harken, first, reason):
    both = machine(first, card())
    expect_text(harken.transcribe(both, "--backend", "cuda"), ON_CARD + "(cuda:1)", "Old (cuda:0)", reason)
    expect_text(harken.transcribe(both, "--device", "0"), ON_CPU, reason)
    expect_failure(harken.transcribe(both, "--backend", "cuda", "--device", "0"), reason)


def test_a_card_can_be_forced(harken):
    both = machine(card(name="First"), card())
    expect_text(harken.transcribe(both, "--device", "1"), ON_CARD + "(cuda:1) with cuda12 (sm_120)\n")
    expect_failure(harken.transcribe(both, "--backend", "cuda", "--device", "2"), "the last one is cuda:1")


def test_windows_takes_the_driver_from_system32_alone(windows):
    shutil.copy(windows.emulators / "blackwell/nvcuda.dll", windows.folder)
    expect_text(windows.transcribe(None), ON_CPU, "nvcuda.dll was not found")
