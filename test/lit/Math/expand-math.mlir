// RUN: stencil-opt %s --stencil-expand-math --canonicalize | FileCheck %s
// RUN: stencil-opt %s --stencil-expand-math | FileCheck %s --check-prefix=ALL \
// RUN:   --implicit-check-not=math.exp --implicit-check-not=math.log \
// RUN:   --implicit-check-not=math.pow --implicit-check-not=math.sin \
// RUN:   --implicit-check-not=math.tan --implicit-check-not=math.fma \
// RUN:   --implicit-check-not=fastmath --implicit-check-not=stencil.

// ALL: func.func @single_precision
// CHECK-LABEL: func.func @single_precision
// CHECK-NOT: f64
// CHECK-NOT: scf.
// CHECK: return
func.func @single_precision(%x: vector<8xf32>) -> vector<8xf32> {
  %a = math.exp %x fastmath<contract,reassoc> : vector<8xf32>
  %b = math.log %a : vector<8xf32>
  %c = math.powf %a, %b : vector<8xf32>
  %d = math.tanh %c : vector<8xf32>
  return %d : vector<8xf32>
}

// CHECK-LABEL: func.func @huge_angles_are_skipped
// CHECK-NOT: arith.mului_extended
// CHECK: %[[ANY:.*]] = vector.reduction <or>
// CHECK: scf.if %[[ANY]]
// CHECK: arith.mului_extended
func.func @huge_angles_are_skipped(%x: vector<4xf64>) -> vector<4xf64> {
  %y = math.sin %x : vector<4xf64>
  return %y : vector<4xf64>
}

// CHECK-LABEL: func.func @constant_powers
// CHECK-SAME: (%[[X:.*]]: f64)
// CHECK: %[[ONE:.*]] = arith.constant 1.0
// CHECK-NEXT: %[[SQUARE:.*]] = arith.mulf %[[X]], %[[X]]
// CHECK-NEXT: %[[CUBE:.*]] = arith.mulf %[[SQUARE]], %[[X]]
// CHECK-NEXT: %[[INVERSE:.*]] = arith.divf %[[ONE]], %[[CUBE]]
// CHECK-NEXT: %[[ROOT:.*]] = math.sqrt %[[X]]
// CHECK-NEXT: return %[[INVERSE]], %[[ROOT]]
func.func @constant_powers(%x: f64) -> (f64, f64) {
  %minus3 = arith.constant -3.0 : f64
  %half = arith.constant 0.5 : f64
  %a = math.powf %x, %minus3 : f64
  %b = math.powf %x, %half : f64
  return %a, %b : f64, f64
}

// CHECK-LABEL: func.func @positive_part
// CHECK-SAME: (%[[X:.*]]: f64)
// CHECK: %[[ZERO:.*]] = arith.constant 0.0
// CHECK-NEXT: %[[LOW:.*]] = arith.cmpf ole, %[[X]], %[[ZERO]]
// CHECK-NEXT: %[[PART:.*]] = arith.select %[[LOW]], %[[ZERO]], %[[X]]
// CHECK-NEXT: return %[[PART]]
func.func @positive_part(%x: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %y = arith.maximumf %zero, %x : f64
  return %y : f64
}

// CHECK-LABEL: func.func @division_cannot_trap
// CHECK-SAME: (%[[A:.*]]: i32, %[[B:.*]]: i32)
// CHECK: %[[DIVISOR:.*]] = arith.select %{{.*}}, %c1_i32, %[[B]]
// CHECK: arith.divsi %[[A]], %[[DIVISOR]]
func.func @division_cannot_trap(%a: i32, %b: i32) -> i32 {
  %q = stencil.floordiv %a, %b : i32
  return %q : i32
}

// CHECK-LABEL: func.func @exact_operations_stay
// CHECK: math.floor
// CHECK-NEXT: arith.shli
// CHECK-NEXT: return
func.func @exact_operations_stay(%x: f64, %n: i64) -> (f64, i64) {
  %c3 = arith.constant 3 : i64
  %y = math.floor %x : f64
  %m = arith.shli %n, %c3 : i64
  return %y, %m : f64, i64
}
