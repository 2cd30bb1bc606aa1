// RUN: stencil-opt %s --stencil-check --split-input-file --verify-diagnostics

// expected-error@+1 {{'declared' needs a body of one block}}
func.func private @declared()

// -----
// expected-error@+1 {{takes only fields and f32, f64, i32, i64 or i1, not 'index'}}
func.func @argument(%i: index) { return }

// -----
// expected-error@+1 {{returns only f32, f64, i32, i64 or i1}}
func.func @result(%f: !stencil.field<f64>) -> !stencil.field<f64> {
  return %f : !stencil.field<f64>
}

// -----
// expected-error@+1 {{needs "strict" or "fast" as its stencil.math, not "loose"}}
func.func @math() attributes {stencil.math = "loose"} { return }

// -----
// expected-error@+1 {{a stencil module holds only functions, not arith.constant}}
%0 = arith.constant 0 : i64

// -----
func.func @unsupported(%a: i64) {
  // expected-error@+1 {{arith.divsi is not supported in a stencil program}}
  %0 = arith.divsi %a, %a : i64
  return
}

// -----
func.func @type(%a: f32) {
  // expected-error@+1 {{arith.truncf must work on f32, f64, i32, i64 or i1, not 'f16'}}
  %0 = arith.truncf %a : f32 to f16
  return
}

// -----
func.func @outside() {
  // expected-error@+1 {{stencil.index belongs in the body of an apply or a scan}}
  %0 = stencil.index x
  return
}

// -----
func.func @inside(%f: !stencil.field<f64>, %x: f64) {
  %0 = stencil.apply -> f64 {
    // expected-error@+1 {{stencil.load cannot stand in the body of an apply or a scan}}
    %1 = stencil.load %f : !stencil.field<f64>
    stencil.yield %x : f64
  }
  return
}

// -----
func.func @start(%n: i64) {
  // expected-error@+1 {{a loop must count a signed i64 from 0 in steps of 1}}
  scf.for %i = %n to %n step %n : i64 {}
  return
}

// -----
func.func @carried(%n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  // expected-error@+1 {{only fields carry between the passes of a loop}}
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %n) -> i64 : i64 {
    scf.yield %i : i64
  }
  return
}

// -----
func.func @count(%f: !stencil.field<i64>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %0 = stencil.load %f : !stencil.field<i64>
  %n = stencil.number %0 : i64
  // expected-error@+1 {{a loop's count must be made of constants, integer arguments, loop counters and ends}}
  scf.for %i = %c0 to %n step %c1 : i64 {}
  return
}

// -----
func.func @end() {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = stencil.end x
  // expected-error@+1 {{a loop's count uses the end of an axis, but no field here has it}}
  scf.for %i = %c0 to %n step %c1 : i64 {}
  return
}

// -----
// expected-error@+1 {{the stencil.same_as of 'b' must number an earlier field of the same type}}
func.func @same(%a: !stencil.field<f32>,
                %b: !stencil.field<f64> {stencil.name = "b", stencil.same_as = 0}) {
  return
}

// -----
// expected-error@+1 {{a function's name may not be empty or hold a NUL character}}
func.func @""() { return }

// -----
// expected-error@+1 {{a function's name may not be empty or hold a NUL character}}
func.func @"a\00b"() { return }

// -----
// expected-error@+1 {{'named' has stencil.entry, which only a plan may have}}
func.func @named() attributes {stencil.entry = "other"} { return }

// -----
!ring = !stencil.field<?xf64, halo = 1, boundary = periodic>
func.func @split(%a: !ring) {
  // expected-error@+1 {{stencil.fill_halo takes no stencil.split; put it on the function}}
  stencil.fill_halo %a {stencil.split = "x"} : !ring
  return
}
