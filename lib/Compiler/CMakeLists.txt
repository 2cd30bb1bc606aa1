halocline_mlir_library(HaloclineCompiler
  SOURCES
    AddSlotEntries.cpp
    Addressing.cpp
    Architectures.cpp
    Cache.cpp
    CheckKernelLegality.cpp
    CodeGen.cpp
    Compile.cpp
    DescribeModule.cpp
    DescribePlan.cpp
    Diagnostics.cpp
    Dialects.cpp
    Emit/Fortran.cpp
    Emit/FortranWrapper.cpp
    Emit/Header.cpp
    Emit/Names.cpp
    Emit/Report.cpp
    ExpandRounding.cpp
    Gpu/Nvptx.cpp
    Gpu/Spirv.cpp
    Gpu/SpirvLinker.cpp
    Gpu/SpirvState.cpp
    Isolation.cpp
    KernelCode.cpp
    Linker.cpp
    LowerKernelsToLLVM.cpp
    NarrowVectors.cpp
    Options.cpp
    Parser.cpp
    PinLoads.cpp
    Pipeline.cpp
    SetTarget.cpp
    Units.cpp
  DEPENDS HaloclineConversion HaloclineModule HaloclineTransforms
)
halocline_tablegen(HaloclineCompiler Passes.td Passes.h.inc
                   -gen-pass-decls -name Compiler)
set_source_files_properties(Isolation.cpp PROPERTIES
  COMPILE_OPTIONS -fexceptions SKIP_PRECOMPILE_HEADERS ON)
target_link_options(HaloclineCompiler INTERFACE LINKER:--wrap=__assert_fail
                    LINKER:--wrap=_ZN4llvm19SPIRVModuleAnalysis3MAIE
                    LINKER:${CMAKE_CURRENT_SOURCE_DIR}/BuildId.ld)
