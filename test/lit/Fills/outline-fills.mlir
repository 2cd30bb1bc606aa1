// RUN: stencil-opt %s --stencil-outline-fills | FileCheck %s --implicit-check-not=stencil.launch --implicit-check-not=stencil.kernel

!plane = !stencil.field<8x4xf64, halo = [2, [1, 3]], boundary = [periodic, [value, none]]>
!ring = !stencil.field<8xf64, halo = 3, boundary = periodic>
!bare = !stencil.field<8xf64, halo = 1>
!wall = !stencil.field<?xf32, halo = 3, at = "f", boundary = [[value, none]]>

// CHECK-LABEL: @merged
// CHECK-NOT: f64
// CHECK: stencil.launch @kernels::@fill_halos[%c-3_i64, %c11_i64{{.*}}, %c-1_i64, %c7_i64, %c0_i64, %c1_i64{{.*}}] (%arg0, %c8_i64{{.*}}, %c4_i64{{.*}}, %arg1, %c8_i64
func.func @merged(%a: !plane, %b: !ring, %c: !bare) attributes {stencil.plan} {
  stencil.fill_halo %c : !bare
  %v = arith.constant 2.5 : f64
  stencil.fill_halo %a (%v : f64) : !plane
  stencil.fill_halo %b : !ring
  return
}

// CHECK-LABEL: @filled_data
// CHECK: stencil.launch @kernels::@[[RING:[a-z_0-9]+]]{{.*}}(%arg1,
// CHECK: stencil.launch {{.*}}(%arg0,
// CHECK: stencil.launch @kernels::@[[RING]]{{.*}}(%arg1,
func.func @filled_data(%a: !plane, %b: !ring) attributes {stencil.plan} {
  stencil.fill_halo %b : !ring
  stencil.fill_halo %a (%b : !ring) : !plane
  stencil.fill_halo %b : !ring
  return
}

// CHECK-LABEL: @checked
// CHECK: stencil.require {{.*}}"the wall on the low side of 'u' along x needs 4 interior points for a halo of 3, but the field has "
// CHECK: stencil.launch
func.func @checked(%u: !wall {stencil.name = "u"}, %v: f32) attributes {stencil.plan} {
  stencil.fill_halo %u (%v : f32) : !wall
  return
}

// CHECK: stencil.kernel @fill_halos order "xy"
// CHECK: arith.constant 2.5
// CHECK-COUNT-2: stencil.fill_halo
// CHECK-COUNT-3: stencil.kernel
