#!/usr/bin/env bash
# Checks the wheels that `tools/dev wheels` left, by using them outside the checkout.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export HALOCLINE_CACHE_DIR=

for tag in cp310 cp311 cp312 cp313; do
  wheel=$(ls "$root"/dist/halocline-*-$tag-$tag-manylinux_2_28_x86_64.whl)
  (($(stat -c %s "$wheel") < 60000000))
  "$root/.venv/bin/auditwheel" show "$wheel" | tr '\n' ' ' |
    grep -Eo 'platform +tag: +"manylinux_2_(1[0-9]|2[0-8])_x86_64"'
done

cp "$root"/examples/{demo.py,python/noaa_ocean.py,mlir/wave.mlir} .
for version in 3.10 3.13; do
  venv=$scratch/$version
  "$root/.toolchain/python$version/bin/python" -m venv "$venv"
  "$venv/bin/pip" install -q --no-compile "$(ls "$root"/dist/*-cp${version/./}-*.whl)[ocean]"
  # No compiler and no LLVM tool is on this PATH.
  PATH=$venv/bin python demo.py --size 32 --ptx wave.ptx
  PATH=$venv/bin stencil-opt wave.mlir --emit=report
  PATH=$venv/bin python noaa_ocean.py "$version.png"
  test -s "$version.png"
done

package=$("$venv/bin/python" -c 'import halocline; print(halocline.__path__[0])')
test -f "$package/py.typed"
test -s "$package/share/halocline/licenses/pybind11.txt"
# These Pythons bring a new C++ library of their own, which would hide a need for one.
readelf -d "$package"/{_native.*.so,lib/*.so,bin/stencil-opt} >linked.txt
if grep -E 'libstdc\+\+|PATH.*(\[|:)/' linked.txt; then
  echo "the wheel needs the C++ library or a folder of the machine that built it" >&2
  exit 1
fi

"$root/test/embedding/installed.sh" "$package" "$venv/bin/python"

"$venv/bin/pip" install -q mpi4py
"$venv/bin/python" -m halocline.build_mpi
mpiexec --allow-run-as-root --oversubscribe -n 2 "$venv/bin/python" -m mpi4py -c '
import halocline as hc
from mpi4py import MPI
c = hc.Grid(4, halo=1, comm=MPI.COMM_WORLD).field()
c.set(1)
hc.fill_halo(c)
assert c.array.tolist() == [1, 1, 1, 1]'

"$venv/bin/pip" install -q --no-compile jax numba
"$venv/bin/python" "$root/test/embedding/neighbours.py"

# From source, pip must pass on what the machine lacks.
mkdir bare
ln -s "$(command -v git)" "$(command -v cmake)" "$(command -v ninja)" bare
if PATH=$scratch/bare "$venv/bin/pip" wheel --no-deps "git+file://$root" &>pip.txt; then
  echo "pip built Halocline with no compiler on the PATH" >&2
  exit 1
fi
grep -F 'Clang 22 (clang++-22 is not on the PATH)' pip.txt
