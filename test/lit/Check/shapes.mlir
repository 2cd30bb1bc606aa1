// RUN: stencil-opt %s --stencil-check --split-input-file --verify-diagnostics

!c = !stencil.field<?xf64, at = "c">
!f = !stencil.field<?xf64, at = "f">
func.func @mixed(%c: !c {stencil.name = "c"}, %u: !f {stencil.name = "u"}) {
  %0 = stencil.load %c : !c
  %1 = stencil.load %u : !f
  %2 = stencil.apply -> f64 {
    %a = stencil.access %0 : f64
    %b = stencil.access %1 : f64
    // expected-error@+1 {{along x, a value at centres (from 'c') is combined with one on faces (from 'u')}}
    %sum = arith.addf %a, %b : f64
    stencil.yield %sum : f64
  }
  return
}

// -----
!c = !stencil.field<?xf64, at = "c">
!f = !stencil.field<?xf64, at = "f">
func.func @stored(%c: !c {stencil.name = "c"}, %u: !f {stencil.name = "u"}) {
  %0 = stencil.load %u : !f
  // expected-error@+1 {{along x, 'c' is at centres, but the value stored to it is on faces (from 'u')}}
  stencil.store %0 to %c : !c
  return
}

// -----
!f = !stencil.field<?xf64>
func.func @unlocated(%a: !f {stencil.name = "a"}) {
  %0 = stencil.load %a : !f
  %1 = stencil.apply -> f64 {
    // expected-error@+1 {{delta along x needs a value at centres or on faces, but this one (from 'a') is not located there}}
    %d = stencil.delta %0 along x : f64
    stencil.yield %d : f64
  }
  return
}

// -----
func.func @axes(%a: !stencil.field<?x?xf64>, %b: !stencil.field<?xf64> {stencil.name = "b"}) {
  %0 = stencil.load %a : !stencil.field<?x?xf64>
  // expected-error@+1 {{'b' lacks the axis y, but the stored value varies along it}}
  stencil.store %0 to %b : !stencil.field<?xf64>
  return
}

// -----
!f = !stencil.field<?xf64>
func.func @reduce(%a: !f) {
  %0 = stencil.load %a : !f
  // expected-error@+1 {{cannot reduce along z: no field in the operand has that axis}}
  %1 = stencil.reduce sum %0 along z : f64
  return
}

// -----
!f = !stencil.field<?xf64>
func.func @number(%a: !f) {
  %0 = stencil.load %a : !f
  // expected-error@+1 {{a number is needed, but the value varies along "x"}}
  %1 = stencil.number %0 : f64
  return
}

// -----
!f = !stencil.field<?xf64>
func.func @start(%a: !f) {
  %0 = stencil.load %a : !f
  // expected-error@+1 {{a scan along x must start from a value that lacks x}}
  %1 = stencil.scan x (%carry = %0 : !stencil.temp<f64>) {
    stencil.yield %carry : f64
  }
  return
}

// -----
!a = !stencil.field<4xf64, at = "c">
!b = !stencil.field<5xf64, at = "c">
func.func @sizes(%a: !a {stencil.name = "a"}, %b: !b {stencil.name = "b"}) {
  %0 = stencil.load %b : !b
  // expected-error@+1 {{sizes do not fit along x: 'b' has 5 interior points and 'a' has 4}}
  stencil.store %0 to %a : !a
  return
}
