// RUN: stencil-opt %s --stencil-add-derivatives --stencil-check \
// RUN:   --stencil-infer-domains --stencil-reverse -o %t
// RUN: FileCheck %s < %t
// What it writes prints, parses and is scheduled like any program.
// RUN: stencil-opt %t --mlir-print-op-generic | stencil-opt | diff %t -
// RUN: stencil-opt %t --stencil-schedule -o %t.plan
// RUN: stencil-opt %t.plan | diff %t.plan -
// RUN: FileCheck %s --check-prefix=PLAN < %t.plan

!line = !stencil.field<?xf64, halo = 1, at = "c">
!ring = !stencil.field<?xf64, halo = 2, at = "c", boundary = periodic>

// An adjoint gathers: a read at +1 becomes one at -1. One test of the weight
// serves both products, and nothing but the gradients is stored.
// CHECK-LABEL: func @cubic_adjoint
// CHECK-SAME:    stencil.reversed
// CHECK-NOT:     stencil.store
// CHECK:         arith.cmpf oeq
// CHECK-NOT:     arith.cmpf
// CHECK:         stencil.access %{{.*}}[-1, 0, 0]
// CHECK-NOT:     arith.cmpf
// CHECK:         stencil.store %{{.*}} to %arg2
// CHECK-NOT:     stencil.store
// CHECK:         return
func.func @cubic(%a: !line {stencil.name = "a"}, %b: !line) -> f64
    attributes {stencil.adjoint = ["a"]} {
  %0 = stencil.load %a : !line
  %1 = stencil.load %b : !line
  %2 = stencil.apply -> f64 {
    %here = stencil.access %0[0] : f64
    %east = stencil.access %0[1] : f64
    %weight = stencil.access %1[0] : f64
    %pair = arith.mulf %here, %east : f64
    %all = arith.mulf %pair, %weight : f64
    stencil.yield %all : f64
  }
  %3 = stencil.reduce sum %2 : f64
  %4 = stencil.number %3 : f64
  return %4 : f64
}

// A linear loop saves nothing. The cotangent of its older level is that of the
// newer with another sign, so a reversed pass has one store.
// CHECK-LABEL: func @leapfrog_adjoint
// CHECK-NOT:     stencil.record
// CHECK:         scf.for
// CHECK:         stencil.store
// CHECK-NEXT:    stencil.swap
// CHECK-NEXT:    }
// CHECK-NOT:     scf.for
// CHECK:         return
func.func @leapfrog(%old: !line, %now: !line, %n: i64) attributes {stencil.adjoint} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %0 = stencil.load %old : !line
    %1 = stencil.load %now : !line
    %2 = stencil.apply -> f64 {
      %west = stencil.access %1[-1] : f64
      %east = stencil.access %1[1] : f64
      %before = stencil.access %0[0] : f64
      %both = arith.addf %west, %east : f64
      %next = arith.subf %both, %before : f64
      stencil.yield %next : f64
    }
    stencil.store %2 to %old : !line
    stencil.swap %old, %now : !line
  }
  return
}

// Any other loop is recorded, and writes its saved field out of place. The
// terms of a costly flux are stored, and one kernel computes them all.
// CHECK-LABEL: func @flux_adjoint
// CHECK-COUNT-3: stencil.buffer
// CHECK:         stencil.record 0 needs 1 of(%[[STATE:.*]] : {{.*}}stencil.after_fills
// CHECK-NEXT:    stencil.fill_halo %[[STATE]] :
// CHECK:         stencil.store %{{.*}} to %[[NEXT:[a-z0-9]+]]
// CHECK-NEXT:    stencil.swap %[[NEXT]], %[[STATE]]
// CHECK:         stencil.rewind 0(%[[STATE]]
// CHECK-NEXT:    scf.for
// CHECK-NEXT:    stencil.replay 0(%[[STATE]]
// CHECK:         stencil.fill_halo %{{.*}} transposed
// PLAN-LABEL: func @flux_adjoint
// PLAN:         stencil.record
// PLAN:         stencil.discard
// PLAN:         stencil.rewind
// PLAN:         stencil.launch {{.*}}<writes = 1>, #stencil.use<writes = 1>, #stencil.use<writes = 1>
func.func @flux(%c: !ring, %n: i64) attributes {stencil.adjoint} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    stencil.fill_halo %c : !ring
    %0 = stencil.load %c : !ring
    %1 = stencil.apply -> f64 {
      %west = stencil.access %0[-1] : f64
      %here = stencil.access %0[0] : f64
      %east = stencil.access %0[1] : f64
      %pair = arith.mulf %west, %here : f64
      %all = arith.mulf %pair, %east : f64
      %limited = math.tanh %all : f64
      stencil.yield %limited : f64
    }
    %2 = stencil.apply -> f64 {
      %in = stencil.access %1[0] : f64
      %out = stencil.access %1[1] : f64
      %net = arith.subf %in, %out : f64
      stencil.yield %net : f64
    }
    stencil.store %2 to %c : !ring
  }
  return
}

// A scan's adjoint runs the other way, and a look-up's is a scatter.
// CHECK-LABEL: func @columns_adjoint
// CHECK:         stencil.scan x reverse
// CHECK:         stencil.scatter
func.func @columns(%table: !stencil.field<?xf64>, %where: !stencil.field<?xi64>) -> f64
    attributes {stencil.adjoint} {
  %zero = arith.constant 0.0 : f64
  %0 = stencil.load %table : !stencil.field<?xf64>
  %1 = stencil.load %where : !stencil.field<?xi64>
  %2 = stencil.scan x (%before = %zero : f64) {
    %index = stencil.access %1 : i64
    %entry = stencil.lookup %0 x(%index) : f64
    %sum = arith.addf %before, %entry : f64
    stencil.yield %sum : f64
  }
  %3 = stencil.reduce sum %2 : f64
  %4 = stencil.number %3 : f64
  return %4 : f64
}

// A pass keeps a costly factor, and reads it back. Its reverse reads that too,
// in the place of the state, and computes no function again.
// CHECK-LABEL: func @costly_adjoint
// CHECK:         stencil.record 0 needs 1 of(%[[KEPT:[a-z0-9]+]], %[[STATE:[a-z0-9]+]] : {{.*}}stencil.keeps_values
// CHECK-COUNT-2: math.tanh
// CHECK:         stencil.store %{{.*}} to %[[KEPT]]
// CHECK-NEXT:    stencil.load %[[KEPT]]
// CHECK:         stencil.store %{{.*}} to %[[STATE]]
// CHECK:         stencil.replay 0(%[[KEPT]], %[[STATE]]
// CHECK-COUNT-2: math.tanh
// CHECK-NOT:     math.tanh
// CHECK:         return
func.func @costly(%c: !line, %n: i64) attributes {stencil.adjoint} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %n step %c1 : i64 {
    %0 = stencil.load %c : !line
    %1 = stencil.apply -> f64 {
      %here = stencil.access %0[0] : f64
      %once = math.tanh %here : f64
      %twice = math.tanh %once : f64
      %factor = stencil.stop_gradient %twice : f64
      %next = arith.mulf %here, %factor : f64
      stencil.yield %next : f64
    }
    stencil.store %1 to %c : !line
  }
  return
}
