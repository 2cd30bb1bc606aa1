// RUN: stencil-opt %s --stencil-check --split-input-file --verify-diagnostics

// expected-warning@+1 {{'f' takes no stencil.maths; the nearest known attribute is stencil.math}}
func.func @f() attributes {stencil.maths = "fast"} { return }

// -----
// expected-error@+1 {{'f' takes no stencil.splt; the nearest known attribute is stencil.split}}
func.func @f() attributes {stencil.splt = "x"} { return }

// -----
// expected-error@+1 {{'f' takes no split; the nearest known attribute is stencil.split}}
func.func @f() attributes {split = "x"} { return }

// -----
// expected-error@+1 {{'f' takes no stencl.split; the nearest known attribute is stencil.split}}
func.func @f() attributes {stencl.split = "x"} { return }

// -----
// Other tools' attributes, and notes, pass in silence.
func.func @f(%a: f64 {llvm.noundef}) attributes {author = "me", my.split = 1} { return }

// -----
!f = !stencil.field<?xf64>
// expected-warning@+1 {{argument 1 of 'f' takes no stencil.sameas; the nearest known attribute is stencil.same_as}}
func.func @f(%a: !f, %b: !f {stencil.sameas = 0}) { return }

// -----
!f = !stencil.field<?xf64>
// expected-error@+1 {{the stencil.same_as of 'argument 2' must number an earlier field}}
func.func @f(%a: !f, %b: !f, %c: !f {stencil.same_as = true}) { return }

// -----
!f = !stencil.field<?xf64>
// expected-error@+1 {{takes no stencil.hole; the nearest known attribute is stencil.whole}}
func.func @f(%a: !f {stencil.hole}) attributes {stencil.split = "x"} { return }

// -----
!f = !stencil.field<?xf64>
// expected-error@+1 {{the stencil.whole of argument 0 of 'f' cannot be false; leave it out}}
func.func @f(%a: !f {stencil.whole = false}) attributes {stencil.split = "x"} { return }

// -----
// expected-warning@+1 {{the stencil.name of argument 0 of 'f' is ignored: it must be a string}}
func.func @f(%a: f64 {stencil.name = 3}) { return }

// -----
// expected-warning@+1 {{a result of 'f' takes no stencil.name; put it on an argument}}
func.func @f(%a: f64) -> (f64 {stencil.name = "b"}) { return %a : f64 }

// -----
// expected-error@+1 {{builtin.module takes no stencil.split; put it on the function}}
module attributes {stencil.split = "x"} {
  func.func @f() { return }
}

// -----
func.func @f(%a: f64) -> f64 {
  // expected-warning@+1 {{arith.addf takes no stencil.math; put it on the function}}
  %0 = arith.addf %a, %a {stencil.math = "fast"} : f64
  return %0 : f64
}

// -----
!f = !stencil.field<?xf64, halo = 1>
func.func @f(%a: !f) {
  %0 = stencil.load %a : !f
  %1 = stencil.apply -> f64 {
    // expected-error@+1 {{stencil.access takes no offset; the nearest known attribute is offsets}}
    %east = stencil.access %0 {offset = array<i64: 1>} : f64
    stencil.yield %east : f64
  }
  stencil.store %1 to %a : !f
  return
}
