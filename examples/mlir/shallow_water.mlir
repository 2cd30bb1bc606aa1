// Sadourny's shallow-water scheme on a doubly periodic C grid: leapfrog steps
// with a Robert-Asselin filter. The C, Fortran and Julia examples run it.
!field = !stencil.field<?x?xf64, halo = 1, boundary = periodic, layout = "grid">

// The `before` fields start as copies of u, v and p. Returns the sum of p.
func.func @shallow_water(
    %u_now: !field {stencil.name = "u"},
    %v_now: !field {stencil.name = "v"},
    %p_now: !field {stencil.name = "p"},
    %u_before: !field {stencil.name = "u_before"},
    %v_before: !field {stencil.name = "v_before"},
    %p_before: !field {stencil.name = "p_before"},
    %dx: f64 {stencil.name = "dx"},
    %dy: f64 {stencil.name = "dy"},
    %dt: f64 {stencil.name = "dt"},
    %alpha: f64 {stencil.name = "alpha"},
    %steps: i64 {stencil.name = "steps"}) -> f64 {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %quarter = arith.constant 0.25 : f64
  %half = arith.constant 0.5 : f64
  %two = arith.constant 2.0 : f64
  %four = arith.constant 4.0 : f64
  %eight = arith.constant 8.0 : f64
  %four_dx = arith.divf %four, %dx : f64
  %four_dy = arith.divf %four, %dy : f64
  %leap = arith.mulf %two, %dt : f64

  scf.for %n = %c0 to %steps step %c1 : i64 {
    // The first step is a forward one, and is not filtered.
    %first = arith.cmpi eq, %n, %c0 : i64
    %t = arith.select %first, %dt, %leap : f64
    %t_8 = arith.divf %t, %eight : f64
    %t_dx = arith.divf %t, %dx : f64
    %t_dy = arith.divf %t, %dy : f64

    stencil.fill_halo %u_now : !field
    stencil.fill_halo %v_now : !field
    stencil.fill_halo %p_now : !field
    %u = stencil.load %u_now : !field
    %v = stencil.load %v_now : !field
    %p = stencil.load %p_now : !field
    %ub = stencil.load %u_before : !field
    %vb = stencil.load %v_before : !field
    %pb = stencil.load %p_before : !field

    // The mass fluxes.
    %U = stencil.apply -> f64 {
      %here = stencil.access %p : f64
      %west = stencil.access %p[-1, 0] : f64
      %speed = stencil.access %u : f64
      %sum = arith.addf %here, %west : f64
      %mean = arith.mulf %half, %sum : f64
      %flux = arith.mulf %mean, %speed : f64
      stencil.yield %flux : f64
    }
    %V = stencil.apply -> f64 {
      %here = stencil.access %p : f64
      %south = stencil.access %p[0, -1] : f64
      %speed = stencil.access %v : f64
      %sum = arith.addf %here, %south : f64
      %mean = arith.mulf %half, %sum : f64
      %flux = arith.mulf %mean, %speed : f64
      stencil.yield %flux : f64
    }

    // The potential vorticity, at corners.
    %Z = stencil.apply -> f64 {
      %v_here = stencil.access %v : f64
      %v_west = stencil.access %v[-1, 0] : f64
      %u_here = stencil.access %u : f64
      %u_south = stencil.access %u[0, -1] : f64
      %dv = arith.subf %v_here, %v_west : f64
      %du = arith.subf %u_here, %u_south : f64
      %dv_dx = arith.mulf %four_dx, %dv : f64
      %du_dy = arith.mulf %four_dy, %du : f64
      %curl = arith.subf %dv_dx, %du_dy : f64
      %p0 = stencil.access %p[-1, -1] : f64
      %p1 = stencil.access %p[0, -1] : f64
      %p2 = stencil.access %p : f64
      %p3 = stencil.access %p[-1, 0] : f64
      %s1 = arith.addf %p0, %p1 : f64
      %s2 = arith.addf %s1, %p2 : f64
      %depth = arith.addf %s2, %p3 : f64
      %z = arith.divf %curl, %depth : f64
      stencil.yield %z : f64
    }

    // The Bernoulli function.
    %B = stencil.apply -> f64 {
      %u0 = stencil.access %u[1, 0] : f64
      %u1 = stencil.access %u : f64
      %v0 = stencil.access %v[0, 1] : f64
      %v1 = stencil.access %v : f64
      %uu0 = arith.mulf %u0, %u0 : f64
      %uu1 = arith.mulf %u1, %u1 : f64
      %vv0 = arith.mulf %v0, %v0 : f64
      %vv1 = arith.mulf %v1, %v1 : f64
      %s1 = arith.addf %uu0, %uu1 : f64
      %s2 = arith.addf %s1, %vv0 : f64
      %s3 = arith.addf %s2, %vv1 : f64
      %kinetic = arith.mulf %quarter, %s3 : f64
      %here = stencil.access %p : f64
      %b = arith.addf %here, %kinetic : f64
      stencil.yield %b : f64
    }

    %u_next = stencil.apply -> f64 {
      %z0 = stencil.access %Z[0, 1] : f64
      %z1 = stencil.access %Z : f64
      %z = arith.addf %z0, %z1 : f64
      %f0 = stencil.access %V[0, 1] : f64
      %f1 = stencil.access %V[-1, 1] : f64
      %f2 = stencil.access %V[-1, 0] : f64
      %f3 = stencil.access %V : f64
      %s1 = arith.addf %f0, %f1 : f64
      %s2 = arith.addf %s1, %f2 : f64
      %flux = arith.addf %s2, %f3 : f64
      %spin = arith.mulf %t_8, %z : f64
      %turn = arith.mulf %spin, %flux : f64
      %b_here = stencil.access %B : f64
      %b_west = stencil.access %B[-1, 0] : f64
      %slope = arith.subf %b_here, %b_west : f64
      %push = arith.mulf %t_dx, %slope : f64
      %base = stencil.access %ub : f64
      %turned = arith.addf %base, %turn : f64
      %next = arith.subf %turned, %push : f64
      stencil.yield %next : f64
    }
    %v_next = stencil.apply -> f64 {
      %z0 = stencil.access %Z[1, 0] : f64
      %z1 = stencil.access %Z : f64
      %z = arith.addf %z0, %z1 : f64
      %f0 = stencil.access %U[1, 0] : f64
      %f1 = stencil.access %U : f64
      %f2 = stencil.access %U[0, -1] : f64
      %f3 = stencil.access %U[1, -1] : f64
      %s1 = arith.addf %f0, %f1 : f64
      %s2 = arith.addf %s1, %f2 : f64
      %flux = arith.addf %s2, %f3 : f64
      %spin = arith.mulf %t_8, %z : f64
      %turn = arith.mulf %spin, %flux : f64
      %b_here = stencil.access %B : f64
      %b_south = stencil.access %B[0, -1] : f64
      %slope = arith.subf %b_here, %b_south : f64
      %push = arith.mulf %t_dy, %slope : f64
      %base = stencil.access %vb : f64
      %turned = arith.subf %base, %turn : f64
      %next = arith.subf %turned, %push : f64
      stencil.yield %next : f64
    }
    %p_next = stencil.apply -> f64 {
      %east = stencil.access %U[1, 0] : f64
      %west = stencil.access %U : f64
      %north = stencil.access %V[0, 1] : f64
      %south = stencil.access %V : f64
      %dU = arith.subf %east, %west : f64
      %dV = arith.subf %north, %south : f64
      %loss_x = arith.mulf %t_dx, %dU : f64
      %loss_y = arith.mulf %t_dy, %dV : f64
      %base = stencil.access %pb : f64
      %rest = arith.subf %base, %loss_x : f64
      %next = arith.subf %rest, %loss_y : f64
      stencil.yield %next : f64
    }

    %u_filtered = stencil.apply -> f64 {
      %next = stencil.access %u_next : f64
      %now = stencil.access %u : f64
      %before = stencil.access %ub : f64
      %twice = arith.mulf %two, %now : f64
      %ahead = arith.subf %next, %twice : f64
      %bend = arith.addf %ahead, %before : f64
      %nudge = arith.mulf %alpha, %bend : f64
      %smooth = arith.addf %now, %nudge : f64
      %kept = arith.select %first, %before, %smooth : f64
      stencil.yield %kept : f64
    }

    %v_filtered = stencil.apply -> f64 {
      %next = stencil.access %v_next : f64
      %now = stencil.access %v : f64
      %before = stencil.access %vb : f64
      %twice = arith.mulf %two, %now : f64
      %ahead = arith.subf %next, %twice : f64
      %bend = arith.addf %ahead, %before : f64
      %nudge = arith.mulf %alpha, %bend : f64
      %smooth = arith.addf %now, %nudge : f64
      %kept = arith.select %first, %before, %smooth : f64
      stencil.yield %kept : f64
    }

    %p_filtered = stencil.apply -> f64 {
      %next = stencil.access %p_next : f64
      %now = stencil.access %p : f64
      %before = stencil.access %pb : f64
      %twice = arith.mulf %two, %now : f64
      %ahead = arith.subf %next, %twice : f64
      %bend = arith.addf %ahead, %before : f64
      %nudge = arith.mulf %alpha, %bend : f64
      %smooth = arith.addf %now, %nudge : f64
      %kept = arith.select %first, %before, %smooth : f64
      stencil.yield %kept : f64
    }

    stencil.store %u_filtered to %u_before : !field
    stencil.store %v_filtered to %v_before : !field
    stencil.store %p_filtered to %p_before : !field
    stencil.store %u_next to %u_now : !field
    stencil.store %v_next to %v_now : !field
    stencil.store %p_next to %p_now : !field
  }

  %final = stencil.load %p_now : !field
  %total = stencil.reduce sum %final : f64
  %mass = stencil.number %total : f64
  return %mass : f64
}
