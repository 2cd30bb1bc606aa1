// The function's `stencil.tuning` moves the choices of the cost model.

// DEFINE: %{entry} = memory = 1.0
// DEFINE: %{target} = x86-64-v3
// DEFINE: %{run} = sed 's/ENTRY/%{entry}/' %s \
// DEFINE:   | stencil-opt --stencil-set-target=target=%{target} --stencil-schedule

// A root over the surface is stored for a volume, and a slope is a stage.
// RUN: %{run} | FileCheck %s --check-prefixes=STORED,STAGED
// STORED: stencil.scratch
// STAGED: stencil.stage

// REDEFINE: %{entry} = memory = 100.0
// RUN: %{run} | FileCheck %s --check-prefix=STAGED --implicit-check-not=stencil.scratch

// REDEFINE: %{entry} = stages = 10.0
// RUN: %{run} | FileCheck %s --check-prefix=STORED --implicit-check-not=stencil.stage

// The two statements share a GPU kernel, unless registers are dear.
// REDEFINE: %{target} = sm_90
// REDEFINE: %{entry} = registers = 1.0
// RUN: %{run} | FileCheck %s --check-prefix=ONE
// ONE: stencil.kernel @{{.*}} order "xyz"
// ONE-NOT: stencil.kernel @{{.*}} order "xyz"
// REDEFINE: %{entry} = registers = 50.0
// RUN: %{run} | FileCheck %s --check-prefix=TWO
// TWO-COUNT-2: stencil.kernel @{{.*}} order "xyz"

// RUN: sed 's/ENTRY/memory = 0.0/' %s | not stencil-opt --stencil-check 2>&1 | FileCheck %s --check-prefix=BAD
// RUN: sed 's/ENTRY/memory = 2/' %s | not stencil-opt --stencil-check 2>&1 | FileCheck %s --check-prefix=BAD
// BAD: 'choices' needs a float from 0.001 to 1000 as the 'memory' of its stencil.tuning
// RUN: sed 's/ENTRY/varient = 2/' %s | not stencil-opt --stencil-check 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: has 'varient' in its stencil.tuning, which takes memory, registers, stages, variant and launches
// RUN: sed 's/ENTRY/variant = -1/' %s | not stencil-opt --stencil-check 2>&1 | FileCheck %s --check-prefix=KIND
// RUN: sed 's/ENTRY/launches = [1]/' %s | not stencil-opt --stencil-check 2>&1 | FileCheck %s --check-prefix=KIND
// RUN: sed 's/{ENTRY}/3/' %s | not stencil-opt --stencil-check 2>&1 | FileCheck %s --check-prefix=KIND
// KIND: 'choices' needs {{an integer from 0 up|an array<i64>|a dictionary}}

!f = !stencil.field<?x?x?xf64, halo = 1, at = "ccc">
!s = !stencil.field<?x?xf64, at = "cc">
func.func @choices(%a: !f, %b: !f, %c: !f, %d: !f, %depth: !s) attributes {stencil.tuning = {ENTRY}} {
  %0 = stencil.load %a : !f
  %1 = stencil.load %b : !f
  %2 = stencil.load %depth : !s
  %flux = stencil.apply -> f64 {
    %slope = stencil.delta %0 along x : f64
    %limited = math.tanh %slope : f64
    stencil.yield %limited : f64
  }
  %3:2 = stencil.apply -> f64, f64 {
    %net = stencil.delta %flux along x : f64
    %here = stencil.access %0 : f64
    %other = stencil.access %1 : f64
    %column = stencil.access %2 : f64
    %root = math.sqrt %column : f64
    %product = arith.mulf %here, %other : f64
    %scaled = arith.mulf %product, %root : f64
    stencil.yield %net, %scaled : f64, f64
  }
  stencil.store %3#0 to %c : !f
  stencil.store %3#1 to %d : !f
  return
}
