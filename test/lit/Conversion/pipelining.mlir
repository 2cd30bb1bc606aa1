// A long body whose divisions wait for one another is cut before each of them.
// RUN: stencil-opt %s --convert-stencil-to-affine --lower-affine --convert-loops-to-vector | FileCheck %s
// RUN: stencil-opt %s --stencil-to-cpu -o %t

!f = !stencil.field<?x?xf64>

module {
func.func @plan() attributes {stencil.plan} {
  return
}
module @kernels {
  // Two steps have begun before the loop, and two end after it.
  // CHECK-LABEL:   func.func @long
  // CHECK-COUNT-2: vector.load
  // CHECK:         scf.for {{.*}} iter_args
  // CHECK-NEXT:      arith.divf %{{.*}}, %arg
  // CHECK:           vector.store
  // CHECK-NEXT:      arith.divf %{{.*}}, %arg
  // CHECK:           vector.load
  // CHECK:           scf.yield
  // CHECK-COUNT-2: vector.store
  // CHECK:         vector.maskedload
  stencil.kernel @long order "xy" {
  ^bb0(%in: !f):
    %one = arith.constant 1.0 : f64
    %v0 = stencil.read %in[0, 0] : !f
    %v1 = arith.addf %v0, %v0 : f64
    %v2 = arith.mulf %v1, %v1 : f64
    %v3 = arith.addf %v2, %v2 : f64
    %v4 = arith.mulf %v3, %v3 : f64
    %v5 = arith.addf %v4, %v4 : f64
    %v6 = arith.mulf %v5, %v5 : f64
    %v7 = arith.addf %v6, %v6 : f64
    %v8 = arith.mulf %v7, %v7 : f64
    %v9 = arith.divf %one, %v8 : f64
    %v10 = arith.addf %v9, %v9 : f64
    %v11 = arith.mulf %v10, %v10 : f64
    %v12 = arith.addf %v11, %v11 : f64
    %v13 = arith.mulf %v12, %v12 : f64
    %v14 = arith.addf %v13, %v13 : f64
    %v15 = arith.mulf %v14, %v14 : f64
    %v16 = arith.addf %v15, %v15 : f64
    %v17 = arith.mulf %v16, %v16 : f64
    %v18 = arith.divf %one, %v17 : f64
    %v19 = arith.addf %v18, %v18 : f64
    %v20 = arith.mulf %v19, %v19 : f64
    %v21 = arith.addf %v20, %v20 : f64
    %v22 = arith.mulf %v21, %v21 : f64
    %v23 = arith.addf %v22, %v22 : f64
    %v24 = arith.mulf %v23, %v23 : f64
    %v25 = arith.addf %v24, %v24 : f64
    %v26 = arith.mulf %v25, %v25 : f64
    stencil.write %v26 to %in : !f
  }

  // CHECK-LABEL: func.func @short
  // CHECK-NOT:   iter_args
  // CHECK:       arith.divf {{.*}} : vector<8xf64>
  stencil.kernel @short order "xy" {
  ^bb0(%in: !f):
    %a = stencil.read %in[0, 0] : !f
    %b = math.sqrt %a : f64
    %c = arith.divf %a, %b : f64
    stencil.write %c to %in : !f
  }
}
}
