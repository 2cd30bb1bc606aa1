// RUN: stencil-opt %s | stencil-opt | FileCheck %s
// RUN: stencil-opt %s --mlir-print-op-generic | stencil-opt | FileCheck %s
// The scheduler's operations print and parse too.
// RUN: stencil-opt %s --stencil-check --stencil-schedule -o %t
// RUN: stencil-opt %t | diff %t -

// CHECK-DAG: !stencil.field<?x?x?xf64, halo = 3, at = "ccc", boundary = [periodic, periodic, gradient], layout = "grid">
// CHECK-DAG: !stencil.field<8x?xf32, axes = "zx", halo = [0, [1, 2]], strides = [?, 1]>
// CHECK-DAG: !stencil.field<i32>
!c = !stencil.field<?x?x?xf64, layout = "grid", halo = 3, at = "ccc",
                    boundary = [periodic, periodic, gradient]>
!table = !stencil.field<8x?xf32, axes = "zx", halo = [0, [1, 2]], strides = [?, 1]>

// CHECK-LABEL: func.func @everything
func.func @everything(%c: !c, %d: !c, %table: !table, %one: !stencil.field<i32>,
                      %slope: f64, %n: i64) -> f64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %zero = arith.constant 0.0 : f64
  %unit = arith.constant 1.0 : f64
  // CHECK: stencil.fill_halo %{{.*}} (%{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} : f64, f64, f64, f64) : !
  stencil.fill_halo %c (%slope, %unit, %slope, %unit : f64, f64, f64, f64) : !c
  // CHECK: %[[V:.*]] = stencil.load
  %v = stencil.load %c : !c
  // CHECK: stencil.apply -> f64, i64 {
  %flux, %parity = stencil.apply -> f64, i64 {
    // CHECK-NEXT: stencil.delta %[[V]] along x : f64
    %step = stencil.delta %v along x : f64
    // CHECK-NEXT: stencil.access %[[V]][0, -1] : f64
    %south = stencil.access %v[0, -1] : f64
    // CHECK-NEXT: stencil.floordiv
    %ratio = stencil.floordiv %step, %south : f64
    // CHECK-NEXT: stencil.index z
    %k = stencil.index z
    // CHECK-NEXT: stencil.mod
    %odd = stencil.mod %k, %n : i64
    // CHECK-NEXT: stencil.yield %{{.*}}, %{{.*}} : f64, i64
    stencil.yield %ratio, %odd : f64, i64
  }
  %smooth = stencil.apply -> f64 {
    // CHECK: stencil.mean %{{.*}} along x : f64
    %mean = stencil.mean %flux along x : f64
    stencil.yield %mean : f64
  }
  // CHECK: %[[END:.*]] = stencil.end z
  %end = stencil.end z
  // CHECK: stencil.store %{{.*}} to %{{.*}} z(%{{.*}}, %[[END]]) : !
  stencil.store %smooth to %d z(%c1, %end) : !c
  // CHECK: %[[FIRST:.*]] = stencil.take %[[V]] z(%{{.*}}) : f64
  %first = stencil.take %v z(%c0) : f64
  // CHECK: stencil.scan z reverse (%{{.*}} = %[[FIRST]] : !stencil.temp<f64>, %{{.*}} = %{{.*}} : f64) {
  %sums:2 = stencil.scan z reverse (%a = %first : !stencil.temp<f64>, %b = %zero : f64) {
    %here = stencil.access %v : f64
    %sum = arith.addf %a, %here : f64
    stencil.yield %sum, %a : f64, f64
  }
  // CHECK: stencil.swap %{{.*}}, %{{.*}} : !
  stencil.swap %c, %d : !c
  // CHECK: stencil.reduce min %{{.*}} along y : f64
  %least = stencil.reduce min %sums#1 along y : f64
  // CHECK: stencil.reduce max %{{.*}} across "xz" : f64
  %section = stencil.reduce max %sums#1 across "xz" : f64
  // CHECK: stencil.position min %{{.*}} along y : f64
  %row = stencil.position min %section along y : f64
  // CHECK: %[[ROWS:.*]] = stencil.span %{{.*}} y : f64
  %rows = stencil.span %section y : f64
  %corner = stencil.apply -> f64 {
    // CHECK: stencil.lookup %{{.*}} z(%[[ROWS]]) x(%[[ROWS]]) : f64
    %entry = stencil.lookup %sums#1 z(%rows) x(%rows) : f64
    stencil.yield %entry : f64
  }
  // CHECK: stencil.reduce sum %{{.*}} : f64
  %total = stencil.reduce sum %least : f64
  // CHECK: stencil.number %{{.*}} : f64
  %result = stencil.number %total : f64
  return %result : f64
}

// CHECK-LABEL: func @control
func.func @control(%c: !c, %count: i64, %stop: i1) attributes {stencil.debug} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  // CHECK: %[[NEW:.*]] = stencil.zeros_like %{{.*}} : !{{[a-z0-9]+$}}
  %new = stencil.zeros_like %c : !c
  // CHECK-NEXT: stencil.zeros_like %[[NEW]] {label = "n"} : !{{.*}} -> !
  %n = stencil.zeros_like %new {label = "n"} : !c -> !stencil.field<i32>
  scf.for %pass = %c0 to %count step %c1 : i64 {
    // CHECK: stencil.break_if %{{[a-z0-9]+$}}
    stencil.break_if %stop
    // CHECK-NEXT: stencil.break_if %{{.*}} fails ["in pass ", ""](%{{.*}} : i64)
    stencil.break_if %stop fails ["in pass ", ""](%pass : i64)
  }
  return
}

// Derive/reverse.mlir does the same for what only an adjoint holds.
// CHECK-LABEL: func @inexact
func.func @inexact(%exact: f64, %cheap: f64) -> f64 {
  // CHECK: %[[FIXED:.*]] = stencil.stop_gradient %{{[a-z0-9]+}} : f64
  %fixed = stencil.stop_gradient %exact : f64
  // CHECK-NEXT: stencil.stop_gradient %[[FIXED]] like %{{.*}} : f64
  %inexact = stencil.stop_gradient %fixed like %cheap : f64
  return %inexact : f64
}
