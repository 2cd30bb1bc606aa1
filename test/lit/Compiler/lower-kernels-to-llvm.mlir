// RUN: stencil-opt %s --lower-kernels-to-llvm | FileCheck %s \
// RUN:   --implicit-check-not=nuw --implicit-check-not=inbounds --implicit-check-not=stencil.param

// CHECK: llvm.func @kernel(%{{.*}}: !llvm.ptr {llvm.noalias}, %{{.*}}: i64)
// CHECK: llvm.getelementptr
// CHECK: llvm.intr.sqrt
func.func @kernel(
    %a: memref<0xf32> {llvm.noalias, stencil.param = #stencil.param<address, 0, -1>},
    %i: index) {
  %x = memref.load %a[%i] : memref<0xf32>
  %y = math.sqrt %x : f32
  memref.store %y, %a[%i] : memref<0xf32>
  return
}
