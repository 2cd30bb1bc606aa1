// RUN: stencil-opt %s --add-slot-entries | FileCheck %s

// CHECK:      llvm.func @kernel(%[[SLOTS:.*]]: !llvm.ptr)
// CHECK:        %[[SECOND:.*]] = llvm.getelementptr %[[SLOTS]][1] {{.*}}, i64
// CHECK-NEXT:   %[[X:.*]] = llvm.load %[[SECOND]] : !llvm.ptr -> f32
// CHECK-NEXT:   llvm.call @kernel.body(%{{.*}}, %[[X]])
// CHECK:      llvm.func internal @kernel.body({{.*}}llvm.noalias{{.*}}no_inline
llvm.func @kernel(%a: !llvm.ptr {llvm.noalias}, %x: f32) {
  llvm.store %x, %a : f32, !llvm.ptr
  llvm.return
}
