halocline_mlir_library(HaloclineCompiler
  SOURCES
    Cache.cpp
    CheckKernelLegality.cpp
    CodeGen.cpp
    Dialects.cpp
    ExpandRounding.cpp
    Isolation.cpp
    Linker.cpp
    LowerKernelsToLLVM.cpp
    Options.cpp
  DEPENDS HaloclineConversion HaloclineModule HaloclineTransforms
)
halocline_tablegen(HaloclineCompiler Passes.td Passes.h.inc
                   -gen-pass-decls -name Compiler)
set_source_files_properties(Isolation.cpp PROPERTIES
  COMPILE_OPTIONS -fexceptions SKIP_PRECOMPILE_HEADERS ON)
target_link_options(HaloclineCompiler INTERFACE
                    LINKER:${CMAKE_CURRENT_SOURCE_DIR}/BuildId.ld)
