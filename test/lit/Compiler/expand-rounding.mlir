// RUN: stencil-opt %s --expand-rounding | FileCheck %s --implicit-check-not=math.floor

// CHECK: %[[SIZE:.*]] = math.absf
// CHECK: %[[WHOLE:.*]] = arith.constant dense<0x4B000000> : vector<4xf32>
// CHECK: arith.addf %[[SIZE]], %[[WHOLE]]
// CHECK: arith.subf
// CHECK: math.copysign
func.func @floor(%x: vector<4xf32>) -> vector<4xf32> {
  %y = math.floor %x : vector<4xf32>
  return %y : vector<4xf32>
}
