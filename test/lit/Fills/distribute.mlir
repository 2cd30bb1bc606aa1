// RUN: stencil-opt %s --split-input-file --verify-diagnostics --stencil-check --stencil-schedule --stencil-distribute --stencil-outline-fills \
// RUN:   | FileCheck %s --implicit-check-not=stencil.exchange --implicit-check-not=stencil.launch

!ring = !stencil.field<?xf64, halo = 1, boundary = periodic>

// The fill has no wall, so the exchange is all of it.
// CHECK-LABEL: @overlap
// CHECK: stencil.exchange_start "pack_halos" "unpack_halos" filled(%arg1 :
// CHECK: stencil.launch @kernels::@overlap_0[%[[LOW:[0-9]+]], %[[HIGH:[0-9]+]],
// CHECK: stencil.exchange_wait
// CHECK: stencil.launch @kernels::@overlap_0[%{{[0-9]+}}, %[[LOW]],
// CHECK: stencil.launch @kernels::@overlap_0[%[[HIGH]],
// CHECK: stencil.kernel @pack_halos
// CHECK: stencil.transfer %arg2
// CHECK: stencil.transfer unpack %arg2
func.func @overlap(%out: !ring, %a: !ring) attributes {stencil.split = "x"} {
  stencil.fill_halo %a : !ring
  %value = stencil.load %a : !ring
  %shifted = stencil.apply -> f64 {
    %east = stencil.access %value[1] : f64
    stencil.yield %east : f64
  }
  stencil.store %shifted to %out : !ring
  return
}

// -----

!ring = !stencil.field<?xf64, halo = 1>

// CHECK-LABEL: @constant_in_a_loop
// CHECK: stencil.exchange_start {{.*}} copied(%arg1 :
// CHECK-NEXT: stencil.exchange_wait
// CHECK: scf.for
// CHECK: stencil.launch
func.func @constant_in_a_loop(%out: !ring, %a: !ring, %n: i64)
    attributes {stencil.split = "x"} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %value = stencil.load %a : !ring
    %shifted = stencil.apply -> f64 {
      %east = stencil.access %value[1] : f64
      stencil.yield %east : f64
    }
    stencil.store %shifted to %out : !ring
  }
  return
}

// -----

!row = !stencil.field<?xf64>

// CHECK-LABEL: @total
// CHECK: stencil.launch
// CHECK-NEXT: stencil.combine sum %{{.*}} over "x"
// CHECK: stencil.launch
func.func @total(%a: !row) -> f64 attributes {stencil.split = "xy"} {
  %value = stencil.load %a : !row
  %sum = stencil.reduce sum %value : f64
  %total = stencil.number %sum : f64
  return %total : f64
}

// -----

// expected-error @+1 {{stencil.split is "x", "y" or "xy", not "z"}}
func.func @levels() attributes {stencil.split = "z"} {
  return
}

// -----

// expected-error @+1 {{'a' is split between ranks along x, so its extent there must be '?', not 8}}
func.func @fixed(%a: !stencil.field<8xf64> {stencil.name = "a"})
    attributes {stencil.split = "x"} {
  return
}
