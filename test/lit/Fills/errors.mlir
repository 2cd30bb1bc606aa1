// RUN: stencil-opt %s --stencil-outline-fills --split-input-file --verify-diagnostics

!t = !stencil.field<2xf64, halo = [[1, 3]], boundary = value>
func.func @wall(%c: !t {stencil.name = "c"}, %v: f64) attributes {stencil.plan} {
  // expected-error @+1 {{the wall on the high side of 'c' along x needs 3 interior points for a halo of 3, but the field has 2}}
  stencil.fill_halo %c (%v, %v : f64, f64) : !t
  return
}

// -----

!t = !stencil.field<1xf64, at = "f", boundary = value>
func.func @one_face(%c: !t {stencil.name = "c"}, %v: f64) attributes {stencil.plan} {
  // expected-error @+1 {{the rules of 'c' along x need 2 interior points, one for each side, but the field has 1}}
  stencil.fill_halo %c (%v, %v : f64, f64) : !t
  return
}

// -----

!t = !stencil.field<2x0xf64, halo = 3, boundary = [value, periodic]>
func.func @empty_is_accepted(%c: !t, %v: f64) attributes {stencil.plan} {
  stencil.fill_halo %c (%v, %v : f64, f64) : !t
  return
}

// -----

!t = !stencil.field<4x2xf64, halo = 2, boundary = [periodic, [none, fold_u]]>
func.func @few_rows(%c: !t {stencil.name = "c"}, %s: f64) attributes {stencil.plan} {
  // expected-error @+1 {{the fold on the high side of 'c' along y needs 3 interior points for a halo of 2, but the field has 2}}
  stencil.fill_halo %c (%s : f64) : !t
  return
}

// -----

!t = !stencil.field<5x4xf64, halo = 1, boundary = [periodic, [none, fold_f]]>
func.func @odd(%c: !t {stencil.name = "c"}, %s: f64) attributes {stencil.plan} {
  // expected-error @+1 {{the fold of 'c' needs an even number of points along x, but the field has 5}}
  stencil.fill_halo %c (%s : f64) : !t
  return
}

// -----

!t = !stencil.field<?x?xf64, halo = 1, boundary = [[periodic, none], [none, fold_f]]>
func.func @open_x(%c: !t {stencil.name = "c"}, %s: f64) attributes {stencil.plan} {
  // expected-error @+1 {{the fold of 'c' needs x to be periodic, but its high side has the rule 'none'}}
  stencil.fill_halo %c (%s : f64) : !t
  return
}

// -----

!t = !stencil.field<?x?xf64, halo = 1, boundary = [periodic, [periodic, fold_f]]>
func.func @periodic_y(%c: !t {stencil.name = "c"}, %s: f64) attributes {stencil.plan} {
  // expected-error @+1 {{the fold of 'c' needs a wall or no rule on the low side of y, but that side is periodic}}
  stencil.fill_halo %c (%s : f64) : !t
  return
}

// -----

!t = !stencil.field<?x?xf64, halo = 1, boundary = [periodic, [none, fold_f]]>
!row = !stencil.field<?xf64>
func.func @signs(%c: !t {stencil.name = "c"}, %s: !row) attributes {stencil.plan} {
  // expected-error @+1 {{the fold of 'c' takes one number as its sign, not a field along "x"}}
  stencil.fill_halo %c (%s : !row) : !t
  return
}

// -----

!t = !stencil.field<6x4xf64, halo = 1, boundary = [none, [value, none]]>
!row = !stencil.field<5xf64>
func.func @data(%c: !t {stencil.name = "c"}, %v: !row {stencil.name = "v"}) attributes {stencil.plan} {
  // expected-error @+1 {{the boundary data 'v' has 5 points along x, but 'c' has 6}}
  stencil.fill_halo %c (%v : !row) : !t
  return
}
