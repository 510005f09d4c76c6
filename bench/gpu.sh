#!/usr/bin/env bash
# Times Harken on the GPU beside the PyTorch baselines, and prints one table.
#
#   bench/gpu.sh [FOLDER [SPEECH]]
#
# FOLDER holds harken and harken-seed (default: build/bin). The clips are cut from the recording
# SPEECH, or else are synthetic. The baselines need a python3 with PyTorch for CUDA. Nothing needs
# the network. The raw rows are kept in $RESULTS, if it is set.
set -euo pipefail

bench=$(dirname "$(realpath "$0")")
bin=${1:-$bench/../build/bin}
speech=("${@:2:1}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
results=${RESULTS:-$work}
mkdir -p "$results"
export XDG_CACHE_HOME=$work/cache TORCHINDUCTOR_CACHE_DIR=$work/inductor

sensevoice_cases=(1x3 1x10 1x30 64x10 128x30)
whisper_cases=(1x10 1x30 64x30)

# Compiling the baselines takes minutes, so every case fills the compiler's cache at the same time.
# The timings of this round disturb each other, and are thrown away.
jobs=()
start() {
  TORCHINDUCTOR_COMPILE_THREADS=2 "$@" >/dev/null &
  jobs+=($!)
}
start "$bin/harken-seed" sensevoice "$work/sensevoice"
start "$bin/harken-seed" whisper-base "$work/whisper-base"
for case in "${sensevoice_cases[@]}"; do
  start python3 "$bench/torch_baseline.py" --cases "$case"
done
for case in "${whisper_cases[@]}"; do
  start python3 "$bench/whisper_gpu_baseline.py" --cases "$case"
done
for job in "${jobs[@]}"; do wait "$job"; done

# ours MODEL CASE...
ours() {
  local model=$1 case
  for case in "${@:2}"; do
    "$bin/harken" bench -m "$work/$model" --backend cuda --language en --quiet --json \
      --clips "${case%x*}" --seconds "${case#*x}" "${speech[@]/#/--speech=}"
  done >"$results/$model.harken.json"
}
ours sensevoice "${sensevoice_cases[@]}"
python3 "$bench/torch_baseline.py" --cases "${sensevoice_cases[@]}" \
  --json "$results/sensevoice.baseline.json" >&2
ours whisper-base "${whisper_cases[@]}"
python3 "$bench/whisper_gpu_baseline.py" --cases "${whisper_cases[@]}" |
  tee "$results/whisper-base.baseline.json" >&2

python3 "$bench/gpu_table.py" "$results" sensevoice whisper-base
