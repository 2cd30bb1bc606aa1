add_executable(stencil-opt Main.cpp)
halocline_use_mlir(stencil-opt)
target_link_libraries(stencil-opt PUBLIC HaloclineCompiler)
target_compile_definitions(stencil-opt PRIVATE
                           HALOCLINE_VERSION="${PROJECT_VERSION}")
