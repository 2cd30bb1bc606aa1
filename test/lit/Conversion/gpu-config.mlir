// A GPU kernel gets its configuration from what it reads, or from a tuning.
// RUN: stencil-opt %s --stencil-set-target=target=sm_90 --stencil-configure | FileCheck %s

!field = !stencil.field<?x?x?xf64, halo = 1>

module {
func.func @plan(%a: !field, %b: !field, %n: i64) attributes {stencil.plan,
    stencil.tuning = {variant = 2, launches = array<i64: 1, 99>}} {
  %0 = arith.constant 0 : i64
  stencil.launch "first" [%0, %n, %0, %n, %0, %n] (%a, %b : !field, !field)
      uses [#stencil.use<reads = 1>, #stencil.use<writes = 1>]
  stencil.launch "second" [%0, %n, %0, %n, %0, %n] (%a, %b : !field, !field)
      uses [#stencil.use<reads = 1>, #stencil.use<writes = 1>]
  stencil.launch "third" [%0, %n, %0, %n, %0, %n] (%a, %b : !field, !field)
      uses [#stencil.use<reads = 1>, #stencil.use<writes = 1>]
  return
}
module @kernels {
  // CHECK: @first {{.*}} #stencil.config<lanes = 128, rows = 2, shuffles = 1>
  stencil.kernel @first order "xyz" {
  ^bb0(%a: !field, %b: !field):
    %v = stencil.read %a[0, 0, 0] : !field
    stencil.write %v to %b : !field
  }
  // A number past the last stands for the first choice.
  // CHECK: @second {{.*}} #stencil.config<lanes = 32, rows = 8, shuffles = 1>
  stencil.kernel @second order "xyz" {
  ^bb0(%a: !field, %b: !field):
    %v = stencil.read %a[0, 0, 0] : !field
    stencil.write %v to %b : !field
  }
  // CHECK: @third {{.*}} #stencil.config<lanes = 32, rows = 8, shuffles = 1, blocks = 3>
  stencil.kernel @third order "xyz" {
  ^bb0(%a: !field, %b: !field):
    %v = stencil.read %a[0, 0, 0] : !field
    stencil.write %v to %b : !field
  }
  // CHECK: @shares {{.*}}<lanes = 32, rows = 4, unroll = 2, least_march = 4, most_march = 16,
  stencil.kernel @shares order "xyz" {
  ^bb0(%a: !field, %b: !field):
    %p = stencil.read %a[0, 1, 1] : !field
    %q = stencil.read %a[0, 0, -1] : !field
    %v = arith.subf %p, %q : f64
    stencil.write %v to %b : !field
  }
  // CHECK: @asks order "xyz" attributes {{.*}} unroll = 3, least_march = 1, most_march = 16,
  stencil.kernel @asks order "xyz" march unroll 3 {
  ^bb0(%a: !field, %b: !field):
    %v = stencil.read %a[0, 0, 0] : !field
    stencil.write %v to %b : !field
  }
  // CHECK: @has {{.*}} #stencil.config<lanes = 64>
  stencil.kernel @has order "xyz" attributes {stencil.config = #stencil.config<lanes = 64>} {
  }
}
}
