#!/usr/bin/env bash
# Builds a wheel from the last commit, by its git URL, and uses it elsewhere.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export HALOCLINE_CACHE_DIR=

python3 -m venv venv
rm -f "$root"/dist/halocline-*.whl
venv/bin/pip wheel -q --no-deps -w "$root/dist" "git+file://$root"
venv/bin/pip install -q "$root"/dist/halocline-*.whl
package=$(venv/bin/python -c 'import halocline; print(halocline.__path__[0])')
test -f "$package/py.typed"
test -s "$package/share/halocline/licenses/pybind11.txt"

# No compiler and no LLVM tool is on this PATH.
cp "$root"/examples/{demo.py,mlir/wave.mlir} .
PATH=$scratch/venv/bin python demo.py --size 32 --ptx wave.ptx
PATH=$scratch/venv/bin stencil-opt wave.mlir --emit=report

"$root/test/embedding/installed.sh" "$package"

venv/bin/pip install -q mpi4py
venv/bin/python -m halocline.build_mpi
mpiexec --allow-run-as-root --oversubscribe -n 2 venv/bin/python -m mpi4py -c '
import halocline as hc
from mpi4py import MPI
c = hc.Grid(4, halo=1, comm=MPI.COMM_WORLD).field()
c.set(1)
hc.fill_halo(c)
assert c.array.tolist() == [1, 1, 1, 1]'

venv/bin/pip install -q jax numba
venv/bin/python "$root/test/embedding/neighbours.py"
