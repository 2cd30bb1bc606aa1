// Each of the scheduler's passes names the one that must come before it.

// DEFINE: %{opt} = not stencil-opt %S/walk-through.mlir
// DEFINE: %{needs} = 2>&1 | FileCheck %s
// RUN: %{opt} --stencil-materialise %{needs} -DFIRST=infer-domains -DTHEN=materialise
// RUN: %{opt} --stencil-infer-domains --stencil-fuse %{needs} -DFIRST=materialise -DTHEN=fuse
// RUN: %{opt} --stencil-assign-storage %{needs} -DFIRST=materialise -DTHEN=assign-storage
// RUN: %{opt} --stencil-infer-domains --stencil-materialise --stencil-place-stages %{needs} -DFIRST=assign-storage -DTHEN=place-stages
// RUN: %{opt} --stencil-guard-reads %{needs} -DFIRST=place-stages -DTHEN=guard-reads
// RUN: %{opt} --stencil-outline-kernels %{needs} -DFIRST=guard-reads -DTHEN=outline-kernels
// CHECK: 'step' needs --stencil-[[FIRST]] before --stencil-[[THEN]]

// RUN: %{opt} --stencil-schedule=target=tpu %{needs} --check-prefix=TARGET
// TARGET: the target must be cpu or gpu, not 'tpu'

// A function must be in the form that it claims.
// RUN: stencil-opt %s --split-input-file --verify-diagnostics --stencil-schedule

// expected-error@+1 {{'unknown' is not a function that the scheduler leaves with stencil.after = "polish"}}
func.func @unknown() attributes {stencil.after = "polish"} {
  return
}

// -----
!f = !stencil.field<?xf64>
func.func @not_inferred(%a: !f) attributes {stencil.after = "infer-domains"} {
  // expected-error@+1 {{stencil.load is not as stencil-infer-domains leaves it}}
  %0 = stencil.load %a : !f
  stencil.store %0 to %a : !f
  return
}

// -----
!f = !stencil.field<?xf64>
func.func @inferred_by_hand(%a: !f, %n: i64) {
  // expected-error@+1 {{stencil.load has a form that only the scheduler may use}}
  %0 = stencil.load %a over [%n, %n] : !f, !stencil.temp<f64, axes = "x">
  return
}

// -----
!f = !stencil.field<?xf64>
func.func @promise_by_hand(%a: !f, %n: i64) {
  // expected-error@+1 {{stencil.inside has a form that only the scheduler may use}}
  stencil.inside %a over [%n, %n] : !f
  return
}
