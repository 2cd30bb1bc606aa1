halocline_mlir_library(HaloclineDialect
  SOURCES Dialect.cpp Dimension.cpp FieldType.cpp ProgramOps.cpp ScheduleOps.cpp
          Verifiers.cpp
)
halocline_tablegen(HaloclineDialect Stencil.td StencilOps.h.inc -gen-op-decls)
halocline_tablegen(HaloclineDialect Stencil.td StencilOps.cpp.inc -gen-op-defs)
foreach(part IN ITEMS Dialect:dialect Enums:enum Attrs:attrdef Types:typedef)
  string(REPLACE ":" ";" part ${part})
  list(GET part 0 name)
  list(GET part 1 generator)
  halocline_tablegen(HaloclineDialect StencilBase.td Stencil${name}.h.inc
                     -gen-${generator}-decls)
  halocline_tablegen(HaloclineDialect StencilBase.td Stencil${name}.cpp.inc
                     -gen-${generator}-defs)
endforeach()
