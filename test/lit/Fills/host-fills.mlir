// DEFINE: %{host} = stencil-opt %s --stencil-check --stencil-schedule=target=gpu \
// DEFINE:   --stencil-outline-fills --stencil-host-fills
// RUN: %{host} | FileCheck %s --implicit-check-not=stencil.launch
// RUN: %{host} --convert-stencil-to-affine=gpu=true | FileCheck %s --check-prefix=LOOPS
// RUN: not %{host} --stencil-set-target --convert-stencil-to-affine 2>&1 | FileCheck %s --check-prefix=CPU
// RUN: stencil-opt %s --stencil-to-nvvm=fuse=false | FileCheck %s --check-prefix=APART

// CPU: hosts fills, so it needs a GPU
// APART-LABEL: func.func @reader
// APART: stencil.launch @kernels::@fill_halos

!ring = !stencil.field<?xf64, halo = 1, boundary = periodic>
!cube = !stencil.field<8x8x8xf64, halo = 1, boundary = periodic, layout = "grid">
!cap = !stencil.field<8x8xf64, halo = 1, boundary = [periodic, [none, fold_f]]>

// The launch has one point where its own box is empty.
// CHECK-LABEL: func.func @reader
// CHECK: %[[END:.*]] = arith.select %[[HAS:[0-9]+]], %{{.*}}, %c1_i64
// CHECK: stencil.launch @kernels::@reader_0[%c0_i64{{[_0-9]*}}, %[[END]], {{.*}}] (%[[HAS]], {{.*}}<reads = 1, writes = 1, anywhere = "xyz">
func.func @reader(%out: !ring, %a: !ring) {
  stencil.fill_halo %a : !ring
  %0 = stencil.load %a : !ring
  %1 = stencil.apply -> f64 {
    %east = stencil.access %0[1] : f64
    stencil.yield %east : f64
  }
  stencil.store %1 to %out : !ring
  return
}

// The kernel before writes only the first field, and a launch would stay for it.
// CHECK-LABEL: func.func @writer
// CHECK: stencil.launch @kernels::@writer_0
// CHECK: stencil.launch @kernels::@fill_halos{{.*}}(%arg0, {{.*}}%arg2,
func.func @writer(%out: !ring, %a: !ring, %other: !ring) {
  %0 = stencil.load %a : !ring
  stencil.store %0 to %out : !ring
  stencil.fill_halo %out : !ring
  stencil.fill_halo %other : !ring
  return
}

// CHECK-LABEL: func.func @unrelated
// CHECK: stencil.launch @kernels::@unrelated_0
func.func @unrelated(%out: !cube, %a: !cube, %other: !cube) {
  %0 = stencil.load %a : !cube
  stencil.store %0 to %out : !cube
  stencil.fill_halo %other : !cube
  return
}

// CHECK-LABEL: func.func @three_axes
// CHECK: stencil.launch @kernels::@fill_halos
// CHECK: stencil.launch @kernels::@three_axes_0
func.func @three_axes(%out: !cube, %a: !cube) {
  stencil.fill_halo %a : !cube
  %0 = stencil.load %a : !cube
  stencil.store %0 to %out : !cube
  return
}

// CHECK-LABEL: func.func @too_few_threads
// CHECK: stencil.launch @kernels::@fill_halos
// CHECK: stencil.launch @kernels::@too_few_threads_0
func.func @too_few_threads(%out: !ring, %a: !ring, %other: !cube) {
  stencil.fill_halo %other : !cube
  %0 = stencil.load %a : !ring
  stencil.store %0 to %out : !ring
  return
}

// CHECK-LABEL: func.func @tripolar
// CHECK: stencil.launch @kernels::@fill_halos
// CHECK: stencil.launch @kernels::@tripolar_0
func.func @tripolar(%out: !cap, %a: !cap, %sign: f64) {
  stencil.fill_halo %a (%sign : f64) : !cap
  %0 = stencil.load %a : !cap
  stencil.store %0 to %out : !cap
  return
}

// CHECK-LABEL: func.func @swapped
// CHECK: stencil.launch @kernels::@fill_halos
// CHECK: stencil.swap
// CHECK: stencil.launch @kernels::@swapped_0
func.func @swapped(%out: !ring, %a: !ring) {
  stencil.fill_halo %a : !ring
  stencil.swap %a, %out : !ring
  %0 = stencil.load %a : !ring
  stencil.store %0 to %out : !ring
  return
}

// CHECK: stencil.kernel @reader_0 order "x" attributes {stencil.hosts_fills}
// CHECK: ^bb0(%{{.*}}: i1, %{{.*}}: i64, %[[A:arg2]]: !field, %arg3: i64,
// CHECK: stencil.read %[[A]]
// CHECK: stencil.fill_halo %[[A]]

// The fill writes through a parameter of its own, so the reads stay read-only.
// LOOPS: func.func @reader_0(
// LOOPS-SAME: %[[READ:arg[0-9]+]]: memref<0xf64> {llvm.noalias, llvm.readonly
// LOOPS: scf.for
// LOOPS-NOT: %[[READ]][
// LOOPS: memref.store
// LOOPS: memref.load %[[READ]][
// LOOPS: memref.store
