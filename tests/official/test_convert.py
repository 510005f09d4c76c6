"""`harken convert`, on checkpoints that the funasr package saved."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
import torch
import yaml
from conftest import Harken, path_from_environment, read_wave
from funasr_judge import Judge, ParaformerJudge

PACKAGE_FOLDER = str(Path(__file__).resolve().parents[2] / "bindings/python")
sys.path.insert(0, PACKAGE_FOLDER)
from harken.convert import main  # noqa: E402

FAMILIES = ("sensevoice", "paraformer")


class Checkpoint:
    """A small trained model in the official folder's form."""

    def __init__(self, family: str, data: Path, folder: Path) -> None:
        self.family, self.folder = family, folder
        self.published = path_from_environment(f"HARKEN_TEST_SMALL_{family.upper()}")
        self.judge = (Judge if family == "sensevoice" else ParaformerJudge)(self.published, data / family / "am.mvn")
        model = self.judge.model
        config = yaml.safe_load(next((data / family).glob("*.yaml")).read_text())
        config["encoder_conf"]["num_blocks"] = 1 + len(model.encoder.encoders)
        shutil.copyfile(data / family / "am.mvn", folder / "am.mvn")
        if family == "sensevoice":
            config["encoder_conf"]["tp_blocks"] = len(model.encoder.tp_encoders)
            pieces = next((data / family).glob("*.bpe.model"))
            shutil.copyfile(pieces, folder / pieces.name)
        else:
            config.pop("token_list", None)
            config["decoder_conf"] |= dict.fromkeys(("num_blocks", "att_layer_num"), len(model.decoder.decoders))
            (folder / "tokens.json").write_text(json.dumps(self.judge.pieces.pieces))
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        torch.save(model.state_dict(), folder / "model.pt")

    def official_ids(self, samples: np.ndarray) -> list[int]:
        path = self.judge.run(samples)["ids"][:, 0].tolist()
        if self.family == "paraformer":
            return path
        return [token for token, before in zip(path, [0, *path], strict=False) if token not in (0, before)]


@pytest.fixture(scope="module", params=FAMILIES)
def checkpoint(request: pytest.FixtureRequest, harken: Harken, data: Path) -> Checkpoint:
    folder = harken.scratch / request.param
    folder.mkdir()
    return Checkpoint(request.param, data, folder)


@pytest.fixture
def copy(checkpoint: Checkpoint, harken: Harken) -> Path:
    folder = harken.scratch / "微调 copy"
    shutil.rmtree(folder, ignore_errors=True)
    return Path(shutil.copytree(checkpoint.folder, folder))


@pytest.fixture
def refusal(copy: Path, capsys: pytest.CaptureFixture[str]) -> Callable[[], str]:
    def message() -> str:
        before = set(copy.iterdir())
        assert main([str(copy), "-o", str(copy / "out.gguf")]) == 1
        assert set(copy.iterdir()) == before
        return capsys.readouterr().err

    return message


def convert(source: Path, output: Path, weight_type: str = "q8") -> gguf.GGUFReader:
    assert main([str(source), "-o", str(output), "--type", weight_type, "--overwrite"]) == 0
    return gguf.GGUFReader(output)


def edit_config(folder: Path, **changes: Any) -> None:
    config = yaml.safe_load((folder / "config.yaml").read_text())
    for key, value in changes.items():
        config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize("weight_type", ["f32", "f16", "q8"])
def test_gives_its_sources_token_ids(checkpoint: Checkpoint, harken: Harken, data: Path, weight_type: str) -> None:
    output, wav = harken.scratch / "converted.gguf", harken.scratch / "clip.wav"
    types = {tensor.name: tensor.tensor_type.name for tensor in convert(checkpoint.folder, output, weight_type).tensors}
    assert types["encoder.encoders.0.feed_forward.w_1.weight"] == weight_type.upper().replace("Q8", "Q8_0")
    assert {kind for name, kind in types.items() if name.startswith(("embed", "predictor")) or "fsmn" in name} == {
        "F32"
    }
    for clip in ("en-fox", "zh-long", "mixed"):
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", data / f"toy/clips/{clip}.flac", wav], check=True)
        program = harken.programs / f"llama-funasr-{checkpoint.family}"
        ids = subprocess.check_output([program, "-m", output, "-a", wav, "--ids", "--backend", harken.backend])
        assert [int(token) for token in ids.split()] == checkpoint.official_ids(read_wave(wav))


def test_has_the_published_layout_and_sound_constants(checkpoint: Checkpoint, harken: Harken) -> None:
    ours, published = (
        convert(checkpoint.folder, harken.scratch / "converted.gguf"),
        gguf.GGUFReader(checkpoint.published),
    )

    def settings(file: gguf.GGUFReader) -> dict[str, Any]:
        return {key: (field.types, field.contents()) for key, field in file.fields.items()}

    def layout(file: gguf.GGUFReader) -> dict[str, Any]:
        return {tensor.name: (tensor.tensor_type, tensor.shape.tolist()) for tensor in file.tensors}

    assert settings(ours) == settings(published)
    assert layout(ours) == layout(published) | {"cmvn.shift": (gguf.GGMLQuantizationType.F32, [560])}
    constants = [tensor.data for tensor in ours.tensors if tensor.name.startswith("cmvn.")]
    assert np.array_equal(constants, checkpoint.judge.frontend.cmvn)


class Payload:
    def __init__(self, marker: Path) -> None:
        self.marker = marker

    def __reduce__(self) -> tuple[Any, ...]:
        return os.mkdir, (str(self.marker),)


def test_takes_a_fine_tune_and_runs_none_of_its_code(checkpoint: Checkpoint, copy: Path, harken: Harken) -> None:
    weights = {name: value.bfloat16() for name, value in checkpoint.judge.model.state_dict().items()}
    torch.save({name: value.float() for name, value in weights.items()}, copy / "model.pt")
    convert(copy, harken.scratch / "plain.gguf")

    marker = copy / "code-ran"
    strided = {
        f"module.{name}": value.transpose(0, -1).contiguous().transpose(0, -1) for name, value in weights.items()
    }
    extras = {"epoch": 3, "best": np.float64(0.9), "optimizer": {"state": [torch.ones(2)]}, "note": Payload(marker)}
    torch.save(extras | {"state_dict": strided}, copy / "model.pt.avg10")
    (copy / "model.pt").unlink()
    (copy / "am.mvn").unlink()
    edit_config(copy, frontend_conf={"cmvn_file": str(checkpoint.folder / "am.mvn")})
    (copy / "config.yaml").write_text("\ufeff" + (copy / "config.yaml").read_text(), newline="\r\n")
    convert(copy / "model.pt.avg10", copy / "tuned.gguf")
    assert not marker.exists()
    assert (copy / "tuned.gguf").read_bytes() == (harken.scratch / "plain.gguf").read_bytes()
    pickle.loads(pickle.dumps(Payload(marker)))
    assert marker.exists(), "an ordinary reader would have run it"


def test_refuses_what_the_file_cannot_hold(checkpoint: Checkpoint, copy: Path, refusal: Callable[[], str]) -> None:
    weights = checkpoint.judge.model.state_dict()
    last = "encoder.after_norm.bias"
    for change, cause in [
        ({"encoder.lora_A": torch.ones(1)}, "Merge the adapter"),
        ({last: torch.ones(3)}, "has the shape [3]"),
        ({last: weights[last] * torch.nan}, "NaN"),
        ({last: weights[last].to(torch.int8)}, "not floating-point"),
    ]:
        torch.save(weights | change, copy / "model.pt")
        assert cause in refusal()
    (copy / "am.mvn").write_text("<AddShift> [ 0 ] <Rescale> [ 1 ]")
    assert "lacks 560 numbers" in refusal()
    (copy / "am.mvn").unlink()
    assert "no am.mvn" in refusal()
    edit_config(copy, encoder_conf={"sanm_shfit": 5})
    assert "sanm_shfit to 5" in refusal()
    edit_config(copy, model="SeacoParaformer")
    assert "SeacoParaformer" in refusal()
    (copy / "config.yaml").write_text(f"model: !!python/object/apply:os.mkdir ['{copy}/code-ran']")
    assert "not plain YAML" in refusal()


def test_refuses_damaged_weights_and_keeps_what_exists(
    copy: Path, refusal: Callable[[], str], checkpoint: Checkpoint
) -> None:
    with zipfile.ZipFile(checkpoint.folder / "model.pt") as source, zipfile.ZipFile(copy / "model.pt", "w") as cut:
        for name in source.namelist():
            cut.writestr(name, source.read(name)[: 100 if "/data/" in name else None])
    assert "cannot be read" in refusal()
    os.truncate(copy / "model.pt", 1000)
    assert "damaged" in refusal()
    torch.save({}, copy / "model.pt", _use_new_zipfile_serialization=False)
    assert "before PyTorch 1.6" in refusal()
    (copy / "out.gguf").write_text("mine")
    assert "--overwrite" in refusal()
    assert (copy / "out.gguf").read_text() == "mine"


def test_a_kill_or_a_full_disk_leaves_no_model_and_a_rerun_clears_up(checkpoint: Checkpoint, tmp_path: Path) -> None:
    output = tmp_path / "out [1].gguf"
    convert(checkpoint.folder, output)
    whole = output.stat().st_size
    output.unlink()

    def stop_at(size: int, reaction: str) -> subprocess.CompletedProcess[str]:
        code = (
            "import resource as r, signal as s, sys; from harken.convert import main, writing; "
            f"s.signal(s.SIGXFSZ, s.{reaction}); r.setrlimit(r.RLIMIT_CORE, (0, 0)); "
            f"r.setrlimit(r.RLIMIT_FSIZE, ({size}, {size})); sys.exit(main(sys.argv[1:]))"
        )
        command = [sys.executable, "-B", "-c", code, checkpoint.folder, "-o", output]
        return subprocess.run(command, env=os.environ | {"PYTHONPATH": PACKAGE_FOLDER}, capture_output=True, text=True)

    assert stop_at(whole // 2, "SIG_DFL").returncode < 0
    assert [path.suffix for path in tmp_path.iterdir()] == [".partial"]
    full = stop_at(whole - 40, "SIG_IGN")
    assert full.returncode == 1 and f'cannot write "{output}": File too large' in full.stderr
    assert not list(tmp_path.iterdir())


def test_needs_no_pytorch(checkpoint: Checkpoint, copy: Path) -> None:
    code = "import sys; sys.modules['torch'] = None; from harken.convert import main; sys.exit(main(sys.argv[1:]))"
    environment = os.environ | {"PYTHONPATH": PACKAGE_FOLDER}
    subprocess.run([sys.executable, "-c", code, checkpoint.folder], cwd=copy, env=environment, check=True)
    assert (copy / f"{checkpoint.family}-q8.gguf").is_file()
