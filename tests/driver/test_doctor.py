import json

from machines import card, machine

SMALL = {"multiprocessors": 4}  # the report's layer grows with the card


def test_the_report_says_what_was_taken_and_why(harken):
    harken.add_cuda13()
    cards = card(name="Old", capability=52), card(**SMALL), card(**SMALL)
    result = harken.run(machine(*cards, version=12080), "doctor", "--json")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["system"] == ("windows-x64" if harken.wine else "linux-x64")
    assert report["driver"]["cuda"] == "12.8"
    assert "portable" in report["cpu"]["instruction_sets"]
    assert [(s["name"], s["path"] is None) for s in report["kernel_sets"]] == [("cuda13", False), ("cuda12", True)]
    verdicts = [[trial["verdict"] for trial in each["kernel_sets"]] for each in report["cards"]]
    assert verdicts == [["refused", "refused"], ["refused", "taken"], ["refused", "works"]]

    second = report["cards"][1]
    assert (second["capability"], second["memory_mb"]) == ("12.0", 16384)
    refused, taken = second["kernel_sets"]
    assert "needs a driver for CUDA 13.0" in refused["reason"]
    assert 0 < taken["self_test_error"] < 0.03
    assert 0 < taken["layer"]["error"] < 0.03
    assert taken["layer"]["ms"] > 0
    assert report["choice"].startswith("NVIDIA GeForce RTX 5060 Ti (cuda:1) with cuda12 (sm_120)")


def test_the_report_for_people_comes_even_when_cuda_was_asked_for_in_vain(harken):
    wrong = machine(card(fault="arithmetic"))
    result = harken.run(wrong, "doctor")
    assert result.returncode == 0
    assert "cuda12 (sm_120): refused: its self-test gave a wrong result" in result.stdout
    assert "Models run on: CPU (" in result.stdout

    result = harken.run(wrong, "doctor", "--backend", "cuda")
    assert result.returncode == 1
    assert "RTX 5060 Ti, compute capability 12.0, 36 multiprocessors, 16384 MB" in result.stdout
    assert "cannot use the GPU" in result.stderr


def test_a_fault_that_the_self_test_misses_fails_the_report(harken):
    result = harken.run(machine(card(fault="arithmetic", sound_launches=20, **SMALL)), "doctor")
    assert result.returncode == 1
    assert "self-test: passed" in result.stdout
    assert "problem: " in result.stdout
    assert "wrong result" in result.stderr
