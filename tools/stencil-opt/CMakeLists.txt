# The program's code is part of libhalocline, so that an installation holds one
# copy of LLVM. The executable only calls it.
halocline_mlir_library(HaloclineTool OBJECT
  SOURCES Main.cpp Npy.cpp Run.cpp
  DEPENDS HaloclineRuntimeAPI HaloclineTuning
)
target_compile_definitions(HaloclineTool PRIVATE
                           HALOCLINE_VERSION="${PROJECT_VERSION}")

add_executable(stencil-opt Launcher.c)
target_link_libraries(stencil-opt PRIVATE halocline)
set_target_properties(stencil-opt PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
