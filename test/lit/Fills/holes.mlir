// RUN: stencil-opt %s --split-input-file --verify-diagnostics --stencil-infer-domains --stencil-mask-holes \
// RUN:   | FileCheck %s --implicit-check-not=stencil.held

!map = !stencil.field<?x?xf64, halo = 1>
!row = !stencil.field<?xf64, halo = 1>

// A shared field is 0 in a hole already, and a row has no holes.
// CHECK-LABEL: @offsets
// CHECK-SAME: stencil.holes = "masked"
// CHECK: %[[HERE:.*]] = stencil.held
// CHECK: arith.select %[[HERE]]
// CHECK-NEXT: stencil.yield
// CHECK: stencil.store
func.func @offsets(%out: !map, %a: !map, %b: !row)
    attributes {stencil.split = "xy", stencil.holes} {
  %map = stencil.load %a : !map
  %row = stencil.load %b : !row
  %grown = stencil.apply -> f64 {
    %east = stencil.access %map[1, 0] : f64
    %exp = math.exp %east : f64
    stencil.yield %exp : f64
  }
  %sum = stencil.apply -> f64 {
    %north = stencil.access %grown[0, 1] : f64
    %east = stencil.access %row[1] : f64
    %both = arith.addf %north, %east : f64
    stencil.yield %both : f64
  }
  stencil.store %sum to %out : !map
  return
}

// -----

!map = !stencil.field<?x?xf64, halo = 1>

// CHECK-LABEL: @whole
// CHECK: stencil.held
func.func @whole(%out: !map, %a: !map {stencil.whole})
    attributes {stencil.split = "xy", stencil.holes} {
  %map = stencil.load %a : !map
  %shifted = stencil.apply -> f64 {
    %east = stencil.access %map[1, 0] : f64
    stencil.yield %east : f64
  }
  stencil.store %shifted to %out : !map
  return
}

// -----

!map = !stencil.field<?x?xf64>
!row = !stencil.field<?xf64>

func.func @far(%out: !row, %a: !map {stencil.whole})
    attributes {stencil.split = "xy", stencil.holes} {
  %c0 = arith.constant 0 : i64
  %map = stencil.load %a : !map
  // expected-error @+1 {{a take or a lookup along one cannot read a value that has both}}
  %south = stencil.take %map y(%c0) : f64
  stencil.store %south to %out : !row
  return
}

// -----

// expected-error @+1 {{'one_axis' has stencil.holes, which needs stencil.split = "xy"}}
func.func @one_axis() attributes {stencil.split = "x", stencil.holes} {
  return
}

// -----

// expected-error @+1 {{'off' cannot have false as its stencil.holes; leave it out}}
func.func @off() attributes {stencil.split = "xy", stencil.holes = false} {
  return
}
