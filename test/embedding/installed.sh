#!/usr/bin/env bash
# Builds and runs the examples outside the checkout, with find_package and with
# pkg-config. The first argument is a build folder to install, or an installed
# prefix. The second is a Python that has the package.
set -euo pipefail
examples=$(realpath "$(dirname "$0")/../../examples")
tests=$(realpath "$(dirname "$0")")
given=$(realpath "$1")
python=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$examples" "my examples"

prefix=$given
if [[ -f $given/cmake_install.cmake ]]; then
  cmake --install "$given" --prefix "$scratch/first" >/dev/null
  prefix=$scratch/moved
  mv first "$prefix"
fi
for notice in LLVM Apache-2.0 zlib zstd; do
  test -s "$prefix/share/halocline/licenses/$notice.txt"
done
test -s "$prefix/share/halocline/julia/Project.toml"

cmake -S "my examples" -B built -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build built
built/diffusion
expected=$(built/shallow_water_c)
if readelf -d built/shallow_water_c built/diffusion | grep -F libhalocline.so; then
  echo "a program that was compiled ahead of time needs the compiler" >&2
  exit 1
fi

# The commands of docs/embedding.md.
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig
cp "my examples"/*/shallow_water.{mlir,c} .
target=$(uname -m | tr _ -)
stencil-opt shallow_water.mlir --target=$target --emit=object -o stencils.o
stencil-opt shallow_water.mlir --target=$target --emit=header -o shallow_water_stencils.h
cc shallow_water.c stencils.o $(pkg-config --cflags --libs halocline_runtime)
[[ $(./a.out) == "$expected" ]]

stencil-opt shallow_water.mlir --emit=module -o shallow_water.hcm
[[ $(built/shallow_water_fortran shallow_water.hcm) == "$expected" ]]
echo "$expected"

# A project with stencils in Python, whose target alone has wider default kinds.
mkdir "my model"
cp "$tests"/library.{py,f90} "my model"
cd "my model"
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.16)
project(Wide LANGUAGES Fortran)
find_package(Halocline REQUIRED)
add_executable(wide library.f90)
halocline_add_stencils(wide library.py FORTRAN ADJOINT smooth TANGENT smooth)
target_compile_options(wide PRIVATE -fdefault-integer-8 -fdefault-real-8)
add_executable(answer answer.f90)
halocline_add_stencils(answer answer.py FORTRAN)
target_compile_options(answer PRIVATE $<$<COMPILE_LANGUAGE:Fortran>:-fdefault-integer-8>)
END
cat >answer.py <<'END'
import halocline as hc
from constants import TENS
with open("units.txt") as file:
    units = int(file.read())
library = hc.Library("answer")
library.add(hc.stencil(lambda n: n * TENS + units), int, name="find")
END
printf '%s\n' 'use answer_stencils' 'call find(10, n)' 'print "(i0)", n' end >answer.f90
echo 'TENS = 4' >constants.py
echo 2 >units.txt
cmake -B built -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DPython_EXECUTABLE="$python" >/dev/null
answer() { cmake --build built >&2 && built/answer; }
[[ $(answer) == 42 ]]
built/wide
[[ $(cmake --build built) == *"no work to do"* ]]

# It is built again when a module that it imports changes, or a file that it reads.
echo 'TENS = 5' >constants.py
[[ $(answer) == 52 ]]
echo 3 >units.txt
[[ $(answer) == 53 ]]
echo 'del library' >>answer.py
[[ $(answer 2>&1) == *'must set the name `library` to an hc.Library'* ]]
