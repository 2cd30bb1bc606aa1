// Fills a halo of 7 at both ends of each row, for any number of points.

!rows = !stencil.field<?x?x?xf64, halo = [7, 0, 0],
                       boundary = [periodic, none, none]>

func.func @periodic_fill(%c: !rows {stencil.name = "c"}) {
  stencil.fill_halo %c : !rows
  return
}
