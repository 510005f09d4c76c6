#!/usr/bin/env bash
# Runs every architecture's code path on the card at hand, each within its own card's limits, and
# holds it to the CPU reference. The card must be an H100 or later, and the first of its machine.
#
#   tests/cuda/run_on_card.sh BUILD SETS MODEL CLIP TEXT
#
# SETS is a folder with both whole sets, and with the compute_NN.kernels that the target ptx_sets
# makes beside cuda12. MODEL must write TEXT for CLIP.
set -euo pipefail
build=$1 sets=$2 model=$3 clip=$4 text=$5
logs=$(mktemp -d)
real=$(python3 -c 'import ctypes; ctypes.CDLL("libcuda.so.1"); print(open("/proc/self/maps").read())' |
  grep -m1 -o '/.*/libcuda\.so.*')

# check NAME SET [CARD]: with a CARD, as tests/cuda/machine.cpp reads one, the real card is disguised.
check() (
  export HARKEN_TEST_KERNELS=$sets/$2.kernels HARKEN_TEST_REQUIRE_CUDA=1
  if (($# > 2)); then
    export HARKEN_TEST_MACHINE="{\"real\": \"$real\", \"cards\": [{\"name\": \"$1\", $3}]}"
    export LD_LIBRARY_PATH=$build/tests/cuda/disguise${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  fi
  options=(--backend cuda --kernels "$HARKEN_TEST_KERNELS")
  "$build/bin/harken" doctor --threads 1 "${options[@]}" &&
    "$build/bin/ops_test" --gtest_brief=1 --gtest_filter='*cuda*' &&
    "$build/bin/cuda_card_test" --gtest_brief=1 &&
    [[ $("$build/bin/harken" -m "$model" "${options[@]}" "$clip") == "$text" ]]
)

names=() jobs=()
start() {
  check "$@" >"$logs/$1" 2>&1 &
  names+=("$1") jobs+=($!)
}
# disguised NAME CAPABILITY MULTIPROCESSORS SHARED_KB
disguised() {
  start "$1" "compute_$2" "\"capability\": $2, \"multiprocessors\": $3, \"shared_kb\": $4"
}
start cuda12 harken-cuda12
start cuda13 harken-cuda13
disguised P100 60 56 48
disguised "GTX 1060" 61 10 48
disguised V100 70 80 96
disguised "RTX 2060" 75 30 64
disguised A100 80 108 163
disguised "RTX 3060" 86 28 99
disguised "RTX 4090" 89 128 99
disguised B200 100 148 227
disguised "RTX 5060 Ti" 120 36 99
start "PTX for later cards" compute_90

status=0
for i in "${!jobs[@]}"; do
  if wait "${jobs[i]}"; then
    echo "passed: ${names[i]}: $(grep -Eho 'PASSED.*|with cuda1.*|10 s: .*error.*' "$logs/${names[i]}" | uniq | paste -sd' ')"
  else
    echo "FAILED: ${names[i]}"
    tail -n 20 "$logs/${names[i]}"
    status=1
  fi
done
rm -r "$logs"
exit $status
