# The slow checks of `tools/dev release`.

release_checks=(
  math sanitizers ranks ocean programs gradients torch opencl wheels bundle aarch64
)

run_release() {
  local name names=${HALOCLINE_CHECKS:-${release_checks[*]}}
  for name in $names; do
    [[ " ${release_checks[*]} " == *" $name "* ]] ||
      fail "HALOCLINE_CHECKS names $name, which is none of: ${release_checks[*]}"
  done
  build
  for name in $names; do
    "check_$name"
  done
}

# sanitize_c_caller FOLDER SANITIZERS PROGRAM.c STENCILS.mlir
sanitize_c_caller() {
  local stem
  stem=$1/$(basename "$4" .mlir)_stencils
  build/bin/stencil-opt "$4" --emit=header -o "$stem.h"
  build/bin/stencil-opt "$4" --emit=object -o "$stem.o"
  clang-22 -fsanitize="$2" -fno-sanitize-recover=all -fsanitize-link-c++-runtime \
    -Ibuild/include -I"$1" "$3" "$stem.o" -L"$1/lib" -lhalocline_runtime -lstdc++ -o "$stem"
  LD_LIBRARY_PATH=$1/lib "$stem"
}

check_math() {
  step "The math functions on many arguments"
  python tools/fit_coefficients.py | cmp - lib/Conversion/Math/Coefficients.h
  HALOCLINE_TEST_MATH_SAMPLES=4000 pytest -q test/python/test_math.py
}

check_sanitizers() {
  local sanitizers folder
  for sanitizers in address,undefined thread; do
    step "The runtime under the $sanitizers sanitizers"
    folder=build/sanitize-${sanitizers%,*}
    configure "$folder" -DHALOCLINE_COMPILER=OFF -DHALOCLINE_SANITIZE=$sanitizers
    ninja -C "$folder" -j "$(nproc)"
    ctest --test-dir "$folder" --output-on-failure
    sanitize_c_caller "$folder" $sanitizers test/embedding/wrappers.{c,mlir}
    sanitize_c_caller "$folder" $sanitizers examples/{c/shallow_water.c,mlir/shallow_water.mlir}
  done
}

check_ranks() {
  step "Random halo rules, random programs and the ocean at one degree on many ranks"
  install_debian ferret-datasets
  HALOCLINE_TEST_HALO_SEEDS=20 HALOCLINE_TEST_RANK_SEEDS="0 200" \
    HALOCLINE_TEST_WIDE_SEEDS="0 100" \
    pytest -q test/python/test_{,gradient_}halos.py test/python/mpi
}

check_ocean() {
  step "Runs that are stopped at random moments"
  HALOCLINE_TEST_STOP_SEEDS=30 pytest -q test/python/test_interruptions.py
  step "The ocean operators' invariants on every geometry"
  HALOCLINE_TEST_OCEAN_SEEDS=54 pytest -q test/python/test_ocean_invariants.py
  step "Open boundaries, and a region in the global ocean"
  install_debian ferret-datasets
  HALOCLINE_TEST_BOUNDARIES=1 pytest -q test/python/{test_ocean_boundaries,mpi/test_ranks}.py \
    -k boundaries
  step "Curvilinear grids, and a year of the ocean with an Arctic"
  HALOCLINE_TEST_GRIDS=1 pytest -q test/python/test_ocean_{curvilinear,grid_data}.py \
    test/python/mpi/test_ranks.py -k "curvilinear or grid_data"
  step "Ten years of the global ocean, against MITgcm"
  HALOCLINE_TEST_GLOBAL_YEARS=1 pytest -qs test/python/test_global_ocean.py -k year_ten
  local script
  for script in lock_exchange seamount kato_phillips; do
    step "The published test $script"
    python tools/validate/$script.py
  done
}

check_programs() {
  step "Random programs against NumPy"
  (cd test/python && HALOCLINE_NUM_THREADS=3 python -m property 0 1700)
  (cd test/python && HALOCLINE_NUM_THREADS=3 python -m property 1000000 200)
  (cd test/python && HALOCLINE_NUM_THREADS=3 python -m property 2000000 100)
  HALOCLINE_TEST_STALE_SEEDS=200 pytest -q test/python/test_staleness.py
}

check_gradients() {
  step "Derivatives of random programs"
  (cd test/python && HALOCLINE_NUM_THREADS=3 python -m property 0 1000 --gradients)
  install_debian ferret-datasets
  step "The overturning's sensitivity to the wind"
  HALOCLINE_TEST_WIND_SENSITIVITY=1 pytest -q test/python/test_gradient_examples.py -k wind
}

check_opencl() {
  step "Every execution test and 500 random programs on OpenCL"
  install_debian ferret-datasets
  install_pocl
  HALOCLINE_TEST_OPENCL=all pytest -q -k opencl
  (cd test/python && python -m property 0 400 --backends opencl)
  (cd test/python && python -m property 1000000 60 --backends opencl)
  (cd test/python && python -m property 2000000 40 --backends opencl)
}

# conda-forge has PyTorch for the CPU alone, at a fraction of the usual size.
check_torch() {
  if ! command -v micromamba >/dev/null; then
    echo "halocline.torch is not checked: install micromamba to fetch PyTorch." >&2
    return
  fi
  step "PyTorch"
  local folder=$PWD/build/torch version
  version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')
  [[ -x $folder/bin/python ]] || micromamba create -qy -p "$folder" \
    --override-channels -c conda-forge "python=$version" 'pytorch=2.13.*=cpu_generic*'
  "$folder/bin/python" -c 'import torch'
  PYTHONPATH=python:.venv/lib/python$version/site-packages "$folder/bin/python" \
    -m pytest -q test/python/test_{torch,docs}.py -k torch
}

check_aarch64() {
  [[ $(uname -m) == x86_64 ]] || return 0
  install_debian g++-aarch64-linux-gnu gfortran-aarch64-linux-gnu googletest qemu-user
  step "aarch64 under qemu"
  test/aarch64/check.sh
}
